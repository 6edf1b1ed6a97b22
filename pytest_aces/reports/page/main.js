// The page shows the view that its address names.

const report = JSON.parse(document.getElementById("data").textContent);
const functions = report.targets.filter((target) => target.id !== ".");
const main = html("main");
const picker = html("select",
  { "aria-label": "Function", onchange: () => (location.hash = address(picker.value ? { target: picker.value } : { view: "summary" })) },
  html("option", { value: "" }, "Choose a function"),
  functions.map(({ id }) => html("option", { value: id }, id)));
const tabs = [
  link({ view: "summary" }, "Summary"),
  report.files.length > 0 && link({ view: "change" }, "The change"),
  functions.length < report.targets.length && link({ target: "." }, "The comparison"),
].filter(Boolean);

const gone = html("p", { class: "note", role: "status" },
  "What this link leads to is not in this report. It may have been fixed since.");

// A view is made once, so that what the reader has unfolded or filtered stays so.
const views = new Map();
// Where the reader left each entry of the browser's history.
const left = new Map();
let entry;

function viewOf(place, target) {
  if (!views.has(address(place))) {
    const map = target?.tests.length && target.candidates.length ? new HeatMap(target) : null;
    const content = target ? targetView(target, map) : place.view === "change" ? changeView() : answerView();
    views.set(address(place), { map, element: html("div", { tabindex: -1 }, content) });
  }
  return views.get(address(place));
}

function show() {
  const focused = document.activeElement;
  left.set(entry, { focused, top: scrollY });
  entry = history.state ?? Math.random();
  history.replaceState(entry, "");

  const wanted = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  const target = report.targets.find(({ id }) => id === wanted.target);
  const isChange = wanted.view === "change" && report.files.length > 0;
  const place = target ? { target: target.id } : { view: isChange ? "change" : "summary" };
  const { map, element } = viewOf(place, target);
  gone.remove();
  if (!element.isConnected) main.replaceChildren(element);
  picker.value = functions.includes(target) ? target.id : "";
  for (const tab of tabs) tab.ariaCurrent = tab.getAttribute("href") === address(place) ? "page" : null;
  scrollTo(0, 0);

  const test = target?.tests.find(({ id }) => id === wanted.test);
  const candidate = target?.candidates.find(({ name }) => name === wanted.candidate);
  if (test) map?.showTest(test, candidate?.name);
  else if (candidate) map?.showCandidate(candidate);
  const item = wanted.item && document.getElementById(wanted.item);
  element.querySelector(".card.chosen, summary.chosen")?.classList.remove("chosen");
  if (item) reveal(item);
  else if (wanted.item || (wanted.test && !test) || (wanted.target && !target)) main.prepend(gone);

  // A button or a list that is being worked with keeps the keyboard.
  const isInUse = focused.isConnected && focused.matches("button, select");
  const back = left.get(entry);
  if (!isInUse) (back?.focused ?? (item || (test && map?.grid) || element)).focus({ preventScroll: true });
  if (back) scrollTo(0, back.top);
}

function reveal(item) {
  const fold = item.closest("details");
  if (fold) fold.open = true;
  item.classList.add("chosen");
  item.scrollIntoView();
}

document.body.append(
  html("nav", { class: "controls" }, tabs, functions.length > 0 && picker,
    html("span", { class: "quiet" }, `pytest-aces on ${report.project}`)),
  main);
history.scrollRestoration = "manual";
addEventListener("hashchange", show);
show();
