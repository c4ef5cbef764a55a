const REFRESH = 3000; // Milliseconds.
const SETTLING = 700; // After a verdict, the next case takes none for so long, since the key may have been pressed twice.

addEventListener("keydown", (event) => {
  const isTyping = event.target.matches("input:not([type=checkbox], #loss), textarea, select");
  if (isTyping && event.key === "Escape") event.target.blur();
  if (isTyping || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  const target = [...document.querySelectorAll("[data-key]")].find((each) => each.dataset.key === event.key.toLowerCase());
  if (!target) return;
  event.preventDefault();
  if (target.matches("input, textarea")) target.focus();
  else target.click();
});

// A page posts one form. Presses during a slow save would otherwise be stored in any order.
let isSaving = false;
addEventListener("submit", (event) => {
  if (event.target.method !== "post") return;
  if (isSaving) event.preventDefault();
  isSaving = true;
  event.target.setAttribute("aria-busy", "true");
});
addEventListener("pageshow", (event) => event.persisted && location.reload());

if (document.querySelector("#done")) {
  const buttons = document.querySelectorAll("[data-verdict]");
  for (const button of buttons) button.disabled = true;
  setTimeout(() => buttons.forEach((button) => (button.disabled = false)), SETTLING);
}

for (const base of document.querySelectorAll("[data-base]")) base.textContent = new URL(".", location.origin + location.pathname).href;

async function every(interval, work) {
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, interval));
    if (!document.hidden && !isSaving) await work();
  }
}

const ask = (address, options) =>
  fetch(new URL(address, location.origin + location.pathname), { ...options, signal: AbortSignal.timeout(10000) }).catch(() => null);

// The queue and the overview keep themselves fresh, and say so when they cannot.
const freshness = document.querySelector("#freshness");
if (freshness) {
  let updated = new Date();
  const say = (text, isStale) => {
    freshness.textContent = `Updated at ${updated.toLocaleTimeString()}. ${text}`;
    freshness.classList.toggle("notice", isStale);
  };
  say("", false);
  every(REFRESH, async () => {
    if (document.querySelector("table:hover") && matchMedia("(hover: hover)").matches) return say("Paused while you point at the table.", false);
    const answer = await ask(location.search);
    if (!answer?.ok) return say("The service does not answer, so this is stale.", true);
    const text = await answer.text();
    const fresh = new DOMParser().parseFromString(text.slice(text.indexOf("<body>"), text.lastIndexOf("<script")), "text/html");
    const focused = document.activeElement.getAttribute("href");
    for (const part of document.querySelectorAll("[data-refreshed]")) {
      const lefts = [...part.querySelectorAll(".scroll")].map((each) => each.scrollLeft);
      part.replaceChildren(...fresh.getElementById(part.id).childNodes);
      part.querySelectorAll(".scroll").forEach((each, place) => (each.scrollLeft = lefts[place]));
    }
    if (focused && document.activeElement === document.body) [...document.links].find((link) => link.getAttribute("href") === focused)?.focus({ preventScroll: true });
    updated = new Date();
    say("", false);
  });
}

// An open case keeps its hold while the analyst is there, and tells of labels that arrive meanwhile.
const verdict = document.querySelector("#verdict");
if (verdict) {
  let activeAt = Date.now();
  for (const kind of ["keydown", "pointermove", "scroll"]) addEventListener(kind, () => (activeAt = Date.now()));
  every(REFRESH, async () => {
    const body = new URLSearchParams({ case: verdict.elements.case.value });
    if (Date.now() - activeAt < 2 * REFRESH) body.set("active", "1");
    const answer = await ask(verdict.dataset.renew, { method: "POST", body });
    const news = document.querySelector("#news");
    news.textContent = answer?.ok ? (await answer.json()).news : "The service does not answer, so this page may be stale.";
    news.hidden = !news.textContent;
  });
}
