// The first view: what was judged, and what needs attention.

const LABELS = { "not-judged": "not judged", "in-doubt": "in doubt", better: "better candidate" };
const FIRST_ITEMS = 30;

function placeOf(item) {
  const isInChange = report.files.some((file) => file.items.some((i) => report.attention[i] === item));
  if (isInChange) return { view: "change", item: `${report.attention.indexOf(item)}` };
  return item.target && { target: item.target, test: item.finding?.test };
}

function card(item, place) {
  const { finding } = item;
  const subject = item.subject && code(item.subject);
  return html("article", { class: "card" },
    html("h3", {}, badge(item.kind, LABELS[item.kind]), " ", place ? link(place, subject) : subject,
      finding && html("span", { class: "quiet" }, ` ${finding.path}:${finding.line}`)),
    html("div", { class: "beside" },
      html("div", {},
        html("p", {}, item.text.split(/`([^`]+)`/).map((part, i) => (i % 2 ? code(part) : part))),
        finding?.evidence.length > 0 && html("pre", { class: "failure" }, finding.evidence.join("\n")),
        item.edit.length > 0 && diffOf(item.edit)),
      item.offers.map((offer) => html("div", {}, html("p", {}, offer.about), html("pre", {}, offer.code)))),
    finding?.accepted != null
      ? html("p", {}, html("strong", {}, "Accepted. "), finding.accepted)
      : [item.remedy && html("p", {}, html("strong", {}, "What to do: "), item.remedy),
        Object.entries(item.commands).map(([label, text]) => commandLine(label, text))]);
}

function cards(items) {
  const all = items.map((item) => card(item, placeOf(item)));
  const rest = all.splice(FIRST_ITEMS);
  return [all, rest.length > 0 && html("details", {}, html("summary", {}, `${rest.length} more`), rest)];
}

function targetsSection() {
  const rows = report.targets.map((target) => [
    link({ target: target.id }, code(target.id)),
    target.candidates.length,
    target.tests.length,
    target.advice.headline || "–",
    report.attention.filter((item) => item.target === target.id).length,
  ]);
  return section("Functions",
    table(["function", "candidates", "tests", "advice", "need attention"], rows));
}

function answerView() {
  const { attention, accepted, targets, summary } = report;
  const compared = targets.find((target) => target.id === ".");
  const isEmpty = !summary.length && !targets.length;
  const tests = new Set(targets.flatMap((target) => target.tests.map((test) => test.id)));
  return [
    html("h1", {}, report.headline),
    !isEmpty && html("p", {}, summary.join(" ") || compared?.summary ||
      `${count(targets.length, "function")} ${targets.length === 1 ? "was" : "were"} judged, with ${count(tests.size, "test")}.`),
    remarks(report.notes, "note"),
    cards(attention),
    accepted.length > 0 &&
      html("details", {}, html("summary", {}, count(accepted.length, "accepted finding")), cards(accepted)),
    targets.length > 0 && !compared && targetsSection(),
    glossary(summary.length ? ["mutant"] : [compared ? "patch" : "candidate", "anchor", "generated test"],
      attention.map((item) => item.kind)),
  ];
}
