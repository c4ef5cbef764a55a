for (const chart of document.querySelectorAll(".chart")) {
  const { data, layout } = JSON.parse(chart.dataset.figure);
  chart.style.height = `${layout.height}px`;
  Plotly.newPlot(chart, data, layout, { responsive: true, displayModeBar: false });
}

for (const slider of document.querySelectorAll(".slider")) {
  const { shown, start } = JSON.parse(slider.dataset.points);
  const input = slider.querySelector("input");
  const show = () => {
    for (const output of slider.querySelectorAll("output")) output.value = shown[output.name][input.value];
  };
  input.max = shown.score.length - 1;
  input.value = start;
  input.addEventListener("input", show);
  show();
}
