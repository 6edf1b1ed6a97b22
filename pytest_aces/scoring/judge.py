"""From a matrix to a result: ranks, verdicts, and what the user should know about both."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from pytest_aces.matrix import CURRENT, Matrix
from pytest_aces.result import JudgedTest, RankedCandidate, TargetResult
from pytest_aces.scoring.differences import differences
from pytest_aces.scoring.evidence import Method
from pytest_aces.scoring.panel import Panel
from pytest_aces.scoring.verdicts import Verdicts


def judge(matrix: Matrix, name: str, method: Method) -> TargetResult:
    """Rank the candidates by ``method``, which is called ``name``, and judge the tests."""
    panel = Panel.convene(matrix, method)
    verdicts = Verdicts(panel)
    candidates = _candidates(panel)
    rows = {row.name: row for row in matrix.rows}
    return TargetResult(
        id=matrix.target,
        method=name,
        candidates=candidates,
        tests=[_test(panel, verdicts, j) for j in range(len(matrix.columns))],
        matrix={c.name: [cell.outcome for cell in rows[c.name].cells] for c in candidates},
        best=_best(panel),
        differences=differences(panel),
        notes=[*matrix.notes, *_notes(panel, verdicts)],
    )


def _candidates(panel: Panel) -> list[RankedCandidate]:
    ranked = [
        RankedCandidate(
            name=panel.rows[i].name,
            rank=int(panel.ranking.ranks[i]),
            score=_tidy(panel.ranking.scores[i]),
            group=panel.groups[i],
            anchors_failed=int(panel.evidence.anchors_failed[i]),
        )
        for i in panel.order
    ]
    unfit = [
        RankedCandidate(
            name=row.name,
            rank=len(ranked) + 1,
            # Some methods score below zero, and last place must not look better than those.
            score=min([0.0, *(candidate.score for candidate in ranked)]),
            group=max(panel.groups, default=-1) + 1,
            anchors_failed=int(panel.evidence.counted_anchors.sum()),
            problem=row.problem,
        )
        for row in sorted(panel.matrix.rows, key=lambda row: row.name)
        if row.problem is not None
    ]
    return ranked + unfit


def _test(panel: Panel, verdicts: Verdicts, j: int) -> JudgedTest:
    column, finding, auc = panel.matrix.columns[j], verdicts.of(j), panel.ranking.loo_auc[j]
    return JudgedTest(
        id=column.id,
        anchor=column.anchor,
        verdict=finding.verdict,
        p_wrong=finding.p_wrong,
        weight=_tidy(panel.ranking.weights[j]),
        loo_auc=None if math.isnan(auc) else float(auc),
        reason=finding.reason,
        path=column.path,
        line=column.line,
    )


def _leaders(panel: Panel) -> list[int]:
    return [i for i in panel.order if panel.ranking.ranks[i] == 1]


def _best(panel: Panel) -> str | None:
    leaders = _leaders(panel)
    if not panel.evidence.passed.any():
        return None
    if panel.current in leaders:
        return CURRENT
    return panel.rows[leaders[0]].name if len({panel.groups[i] for i in leaders}) == 1 else None


def _notes(panel: Panel, verdicts: Verdicts) -> Iterator[str]:
    evidence, columns = panel.evidence, panel.matrix.columns
    if not panel.rows:
        yield "No candidate could run."
        return
    if not columns:
        yield "No test reaches the target, so there is nothing to judge by."
        return
    idle = np.flatnonzero(evidence.anchor & ~evidence.counted_anchors)
    if ignored := sorted(columns[j].id for j in idle):
        yield f"Not counted, since no candidate passes: {', '.join(ignored)}."
    if evidence.anchors_failed.min() > 0:
        yield "No candidate passes every anchor."
    if verdicts.unfit:
        yield verdicts.unfit
    elif len(set(panel.groups)) == 1:
        yield "Nothing that was run tells the candidates apart."
    elif verdicts.thin:
        yield "The candidates agree on little, so even the best may be wrong. More would help."
    if (tied := len({panel.groups[i] for i in _leaders(panel)})) > 1:
        yield f"{tied} groups that behave differently tie for first place."


def _tidy(number: float) -> float:
    """Drop the digits that depend on the order of a summation."""
    return float(f"{number:.12g}")
