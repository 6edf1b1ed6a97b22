// What the panel beside the matrix says about a cell, or about a candidate.

const testCode = (test, failsAt) =>
  html("pre", { class: "diff" }, test.code.map(([number, text]) =>
    html(number === failsAt ? "mark" : "span", {}, `${number === failsAt ? ">" : " "} ${text}`)));

function valuesOf(target, call, chosen) {
  const { candidates, texts } = target;
  const byValue = groupBy(candidates.keys(), (i) => call.values[i]);
  const own = call.values[candidates.indexOf(chosen)];
  const shown = [...byValue].filter(([value], place) => value && (place < 5 || value === own));
  return [
    html("h4", {}, code(call.text)),
    html("ul", {}, shown.map(([value, places]) =>
      html("li", { class: value === own && "own" },
        code(texts[value]), ` in ${some(places.map((i) => candidates[i].name))}`))),
  ];
}

function candidateCode({ name, diff, apply }) {
  const isChange = diff.some((line) => line[0] in SIGNS);
  return diff.length > 0 && [
    html("h4", {}, isChange ? ["What ", code(name), " changes"] : "The code on disk"),
    diffOf(diff),
    apply && commandLine("Take it", apply),
  ];
}

function cellPanel(target, test, index, candidate) {
  const detail = target.texts[candidate.details[index]];
  const line = candidate.lines[index];
  return [
    html("h3", {}, code(test.name), " on ", code(candidate.name),
      `: ${report.outcomes[candidate.marks[index]]}`),
    html("p", { class: "quiet" }, `${test.path}:${line || test.line}`),
    test.code.length > 0 && testCode(test, line),
    detail && html("pre", { class: "failure" }, `E ${detail}`),
    candidate.problem && html("p", {}, candidate.problem),
    html("p", {}, badge(test.kind), " ", prose(test.reason)),
    html("p", { class: "quiet" },
      test.p_wrong != null && `The chance that the test is wrong is ${Math.round(100 * test.p_wrong)}%. `,
      test.loo_auc != null && ["Its ", term("AUC"), ` is ${figure(test.loo_auc)}.`]),
    test.calls.map((call) => valuesOf(target, target.calls[call], candidate)),
    commandLine("Reproduce", `${candidate.run} ${test.select}`),
    candidateCode(candidate),
  ];
}

const candidatePanel = (candidate) => [
  html("h3", {}, code(candidate.name), candidate.problem ? ": not run" : `: rank ${candidate.rank}`),
  candidate.problem && html("p", {}, candidate.problem),
  candidateCode(candidate),
];
