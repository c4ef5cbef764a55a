for (const chart of document.querySelectorAll(".chart")) {
  const { data, layout, least_width } = JSON.parse(chart.dataset.figure);
  chart.style.height = `${layout.height}px`;
  chart.style.minWidth = `${least_width}px`; // A phone scrolls it, so that no label is dropped or overprinted.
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

document.querySelector("#print")?.addEventListener("click", () => {
  document.body.classList.add("only-card");
  print();
});
addEventListener("afterprint", () => document.body.classList.remove("only-card"));
