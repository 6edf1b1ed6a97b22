// The page: one target at a time.

const report = JSON.parse(document.getElementById("data").textContent);
const FINDINGS = ["possible-bug", "suspicious", "vacuous", "flaky", "broken"];

const findingsOf = (target) =>
  FINDINGS.flatMap((verdict) => target.tests.filter((test) => test.verdict === verdict));

function summary({ candidates, tests, best }) {
  const groups = new Set(candidates.filter((c) => !c.problem).map((c) => c.group));
  const anchors = tests.filter((test) => test.anchor).length;
  const conclusion = !best ? "No candidate is clearly the best."
    : [code(best), " is in first place."];
  return html("p", {},
    `${count(candidates.length, "candidate")} in ${count(groups.size, "group")}; `,
    `${count(anchors, "anchor")}, ${count(tests.length - anchors, "generated test")}. `,
    candidates.length > 1 && html("strong", {}, conclusion));
}

function findingsSection(findings, map) {
  const title = count(findings.length, "finding");
  return section(title, table(["verdict", "test", "why"], findings.map((test) => [
    badge(test.verdict),
    html("button", { onclick: () => map?.showTest(test) }, test.name),
    [test.reason, test.accepted != null && html("strong", {}, ` Accepted. ${test.accepted}`)],
  ])));
}

function rankingSection({ candidates, method }, map) {
  const show = (candidate) => () => {
    map.showCandidate(candidate);
    map.panel.scrollIntoView({ block: "nearest" });
  };
  const headings = ["rank", "candidate", "group", `score (${method})`, "passes", "anchors missed"];
  return section("Ranking", table(headings, candidates.map((candidate) => [
    candidate.rank,
    html("button", { title: "Show its diff", onclick: map && show(candidate) }, candidate.name),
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

function showTarget(target) {
  const findings = findingsOf(target);
  const map = target.tests.length && target.candidates.length ? new HeatMap(target) : null;
  main.replaceChildren(html("div", {},
    html("h1", {}, target.id),
    summary(target),
    remarks(target.notes, "note"),
    findings.length > 0 && findingsSection(findings, map),
    map?.element,
    html("div", { class: "pair" },
      target.candidates.length > 0 && rankingSection(target, map),
      target.differences.length > 0 && differencesSection(target.differences)),
    target.evolution && evolutionSection(target.evolution)));
  if (findings.length) map?.showTest(findings[0]);
  scrollTo(0, 0);
}

// These belong to the change or to code without a pool, and so to no target's matrix.
const changeSection = ({ summary, findings }) =>
  section(summary.length ? "What was checked" : "Further findings",
    summary.map((line) => html("p", {}, line)),
    findings.length > 0 && table(["kind", "where", "why"], findings.map((finding) => [
      badge(finding.kind),
      [code(`${finding.path}:${finding.line}`), html("div", {}, finding.title)],
      [finding.reason,
        finding.accepted != null && html("strong", {}, ` Accepted. ${finding.accepted}`),
        [finding.evidence.join("\n"), finding.mutant, finding.suggestion]
          .map((text) => text && html("pre", {}, text))],
    ])));

const hasChange = report.summary.length > 0 || report.findings.length > 0;
const main = html("main", {}, !hasChange && html("p", {}, "There was nothing to judge."));
const picker = html("select",
  { "aria-label": "Target", onchange: () => showTarget(report.targets[picker.selectedIndex]) },
  report.targets.map((target) =>
    html("option", {}, `${target.id} (${count(findingsOf(target).length, "finding")})`)));

document.body.append(
  html("header", {},
    html("div", { class: "controls" },
      html("strong", {}, "pytest-aces"), report.targets.length > 1 && picker),
    report.gate.length > 0 && remarks([`The gate failed: ${report.gate.join(", ")}.`], "problem"),
    remarks(report.problems, "problem"),
    remarks(report.notes, "note"),
    hasChange && changeSection(report)),
  main);

picker.selectedIndex = Math.max(0, report.targets.findIndex((t) => findingsOf(t).length));
if (report.targets.length) showTarget(report.targets[picker.selectedIndex]);
