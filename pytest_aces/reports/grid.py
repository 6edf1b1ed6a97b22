"""The matrix as text: a line for each test, and a column for each group."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from pytest_aces.core.matrix import Outcome
from pytest_aces.core.node_id import NodeId
from pytest_aces.core.result import JudgedTest, RankedCandidate, TargetResult
from pytest_aces.core.wording import shortened, some

MARKS = {
    Outcome.PASSED: ".",
    Outcome.FAILED: "F",
    Outcome.ERROR: "E",
    Outcome.TIMEOUT: "T",
    Outcome.CRASHED: "C",
    Outcome.SKIPPED: "s",
    Outcome.NOT_RUN: "-",
}


def short_name(test: JudgedTest) -> str:
    return NodeId.parse(test.id).local or test.id.rpartition("/")[2]


def lines(target: TargetResult, groups: Sequence[Sequence[RankedCandidate]]) -> Iterator[str]:
    names = [shortened(short_name(test), 48) for test in target.tests]
    width = max(map(len, names))
    rows = [target.matrix[group[0].name] for group in groups]
    ruler = "".join(str(number % 10) for number in range(1, len(groups) + 1))
    yield f"  {'':{width}}  {ruler}  weight    AUC  p_wrong  verdict"
    for j, (name, test) in enumerate(zip(names, target.tests, strict=True)):
        marks = "".join(MARKS[row[j]] for row in rows)
        figures = f"{test.weight:6.3f}  {_figure(test.loo_auc):>5}  {_figure(test.p_wrong):>7}"
        yield f"  {name:{width}}  {marks}  {figures}  {test.kind}"
    yield ""
    for number, group in enumerate(groups, 1):
        members = some([candidate.name for candidate in group], 12)
        yield f"  column {number}: {members} (score {group[0].score:.3g} by {target.method})"
    used = {outcome for row in rows for outcome in row}
    yield "  " + "  ".join(
        f"{mark} {outcome}" for outcome, mark in MARKS.items() if outcome in used
    )


def _figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}"
