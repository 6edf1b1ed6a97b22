// One function, or the comparison: its ranking and its matrix.

function rankingSection({ candidates, method }, map) {
  const show = (candidate) => () => {
    map.showCandidate(candidate);
    map.panel.scrollIntoView({ block: "nearest" });
  };
  const headings = ["rank", "candidate", term("group"), `score (${method})`, "passes", term("anchor", "anchors missed")];
  return section("Ranking", table(headings, candidates.map((candidate) => [
    candidate.rank,
    html("button", { title: "Show its diff", onclick: map && show(candidate), disabled: !map }, candidate.name),
    ...(candidate.problem ? ["not run"] : [
      candidate.group + 1,
      candidate.score.toPrecision(3),
      `${candidate.marks.split(".").length - 1}/${candidate.marks.length}`,
      candidate.anchors_failed,
    ]),
  ])));
}

const differencesSection = (differences) =>
  section("Where they differ", table(["input", "values"], differences.map((difference) => [
    [code(difference.call), difference.probe && html("div", { class: "quiet" }, "no test tries this")],
    difference.answers.slice(0, 5).map(({ raised, value, candidates }) =>
      html("div", {}, raised && "raises ", code(value), ` in ${some(candidates)}`)),
  ])));

function targetView(target, map) {
  const { advice } = target;
  const isComparison = target.id === ".";
  const toMatrix = (test) => html("a", { href: address({ target: target.id, test: test.id }) }, code(test.name));
  const doubted = target.tests.filter(({ kind }) => !["anchor", "consistent", "undecided"].includes(kind));
  return [
    html("h1", {}, isComparison ? "The comparison" : code(target.id)),
    html("p", {}, target.summary),
    advice.kind && html("article", { class: "card" },
      html("p", {}, html("strong", {}, advice.headline), " ", prose(advice.why)),
      commandLines(advice.commands)),
    remarks(target.notes, "note"),
    isComparison && comparisonSections(target),
    doubted.length > 0 && section("Tests to look at", table(["verdict", "test", "why"],
      doubted.map((test) => [badge(test.kind), toMatrix(test), prose(test.reason)]))),
    map?.element,
    !isComparison && html("div", { class: "pair" },
      target.candidates.length > 0 && rankingSection(target, map),
      target.differences.length > 0 && differencesSection(target.differences)),
    target.evolution && evolutionSection(target.evolution),
    glossary([isComparison ? "patch" : "candidate", "anchor", "generated test", "group", "weight", "AUC"],
      target.tests.map((test) => test.kind)),
  ];
}
