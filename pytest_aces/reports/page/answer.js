// The first view: what was judged, and what needs attention.

const LABELS = { "not-judged": "not judged", "in-doubt": "in doubt", better: "better candidate" };
const ADVICE = ["better", "tie", "in-doubt"];
const FIRST_ITEMS = 20;

function placeOf(item) {
  const isInChange = report.files.some((file) => file.items.some((i) => report.items[i] === item));
  if (isInChange) return { view: "change", item: item.id };
  return item.target && { target: item.target, test: item.finding?.test };
}

// ``here`` is the view that the card stands in, and ``place`` is where its title leads.
function card(item, here, place) {
  const { finding } = item;
  const subject = item.subject && code(item.subject);
  // The page's heading may have said the first sentence.
  const text = item.text.startsWith(report.headline) ? item.text.slice(report.headline.length).trim() : item.text;
  const isAccepted = finding?.accepted != null;
  return html("article", { class: `card${item.fails ? " fails" : ""}`, id: item.id, tabindex: -1 },
    html("h3", {}, badge(item.kind, LABELS[item.kind]), " ", place ? link(place, subject) : subject,
      finding && html("span", { class: "quiet" }, ` ${finding.path}:${finding.line}`),
      finding && item.fails && [" ", html("span", { class: "gate" }, "fails the gate")],
      html("a", { class: "own-link", href: address({ ...here, item: item.id }) }, "Link")),
    item.kind === "failing" ? html("pre", { class: "failure" }, text) : html("p", {}, prose(text)),
    finding?.evidence.length > 0 && html("pre", { class: "failure" }, finding.evidence.join("\n")),
    item.edit.length > 0 && diffOf(item.edit),
    html("div", { class: "beside" },
      item.offers.map((offer) => html("div", {}, html("p", {}, offer.about), html("pre", {}, offer.code.trim())))),
    isAccepted
      ? html("p", {}, html("strong", {}, "Accepted. "), finding.accepted)
      : [item.remedy && html("p", {}, html("strong", {}, "What to do: "), item.remedy), commandLines(item.commands)]);
}

function cards(title, items, most = FIRST_ITEMS) {
  const isShown = (item) => items.indexOf(item) < most || "Take it" in item.commands;
  const [first, rest] = [true, false].map((wanted) =>
    items.filter((item) => isShown(item) === wanted).map((item) => card(item, { view: "summary" }, placeOf(item))));
  return items.length > 0 && section(title, first,
    rest.length > 0 && html("details", {}, html("summary", {}, `Show ${rest.length}${first.length ? " more" : ""}`), rest));
}

function targetsSection() {
  const rows = report.targets.map((target) => [
    link({ target: target.id }, code(target.id)),
    target.candidates.length,
    target.tests.length,
    target.advice.headline || "–",
    report.items.filter((item) => item.target === target.id && item.finding?.accepted == null).length,
  ]);
  return section("Functions",
    table(["function", "candidates", "tests", "advice", "need attention"], rows));
}

function answerView() {
  const { items, targets, summary } = report;
  const compared = targets.find((target) => target.id === ".");
  const tests = new Set(targets.flatMap((target) => target.tests.map((test) => test.id)));
  const parts = groupBy(items, ({ fails, kind, finding }) =>
    fails ? "Why it fails" : ADVICE.includes(kind) ? "Advice" : finding?.accepted == null ? "To look at" : "Accepted");
  return [
    html("h1", { class: report.fails && "fails" }, report.headline),
    html("p", {}, summary.join(" ") || compared?.summary || targets.length > 0 &&
      `${count(targets.length, "function")} ${targets.length === 1 ? "was" : "were"} judged, with ${count(tests.size, "test")}.`),
    [...parts].map(([title, part]) => cards(title, part, title === "Accepted" ? 0 : FIRST_ITEMS)),
    report.notes.length > 0 && section("Notes", remarks(report.notes, "note")),
    targets.length > 0 && !compared && targetsSection(),
    glossary(summary.length ? ["gate", "mutant"] : [compared ? "patch" : "candidate", "anchor", "generated test"],
      items.map((item) => item.kind)),
  ];
}
