// Patches side by side, and the inputs on which they disagree.

function patchColumn(target, candidate) {
  const patch = target.patches.find(({ name }) => name === candidate.name);
  return html("article", { class: `card${candidate.apply ? " first" : ""}` },
    html("h3", {}, code(candidate.name), candidate.problem ? ": not run" : `: rank ${candidate.rank}`),
    candidate.problem && html("p", {}, candidate.problem),
    patch && [
      html("p", {}, `+${patch.added} -${patch.removed} lines of code, ` +
        `${count(patch.files.length, "file")}, ${count(patch.tests, "test")}`),
      html("p", {}, html("strong", {}, "Against it: "), candidate.against.join("; ") || "nothing"),
      patch.findings.map((finding) => html("p", {}, badge(finding.kind), " ", prose(finding.reason))),
      candidate.apply && commandLine("Take it", candidate.apply),
      diffOf(candidate.diff),
    ]);
}

function disagreements({ differences, candidates }) {
  const fit = candidates.filter((candidate) => !candidate.problem);
  const rows = differences.map(({ call, probe, answers }) => [
    [code(call), probe && html("div", { class: "quiet" }, "no test tries this")],
    ...fit.map(({ name }) => {
      const answer = answers.find((each) => each.candidates.includes(name));
      const text = answer ? `${answer.raised ? "raises " : ""}${answer.value}` : "–";
      return html("code", { class: answer && answer !== answers[0] && "odd" }, text);
    }),
  ]);
  return section("Where they disagree",
    html("p", { class: "quiet" }, "A value is marked where it differs from that of the best patch."),
    table(["input", ...fit.map(({ name }) => name)], rows));
}

const comparisonSections = (target) => [
  html("div", { class: "patches" },
    target.candidates.filter(({ name }) => name !== "current").map((c) => patchColumn(target, c))),
  target.differences.length > 0 && disagreements(target),
];
