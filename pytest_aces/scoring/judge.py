"""From a matrix to a result: ranks, verdicts, and what the user should know about both."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from pytest_aces.core.findings import Omission
from pytest_aces.core.matrix import CURRENT, Matrix, Outcome
from pytest_aces.core.result import (
    LOOKS_RIGHT_FROM,
    JudgedTest,
    RankedCandidate,
    TargetResult,
    Verdict,
)
from pytest_aces.core.target import PROJECT
from pytest_aces.core.wording import some
from pytest_aces.scoring.differences import differences
from pytest_aces.scoring.encoding import meets
from pytest_aces.scoring.evidence import Method
from pytest_aces.scoring.patch_ranking import RankedPatches
from pytest_aces.scoring.patch_verdicts import PatchVerdicts
from pytest_aces.scoring.ranked_matrix import RankedMatrix
from pytest_aces.scoring.verdicts import ANSWER, Verdicts

#: Below this ``p_right``, a note says how thin the evidence is.
THIN_BELOW = 0.6


def judge(matrix: Matrix, name: str, method: Method) -> TargetResult:
    """Rank the candidates by ``method``, which is called ``name``, and judge the tests."""
    has_patches = matrix.target == PROJECT.id
    ranked = (RankedPatches if has_patches else RankedMatrix).of(matrix, method)
    verdicts = (PatchVerdicts if has_patches else Verdicts)(ranked)
    candidates = _candidates(ranked)
    rows = {row.name: row for row in matrix.rows}
    return TargetResult(
        id=matrix.target,
        method=name,
        candidates=candidates,
        tests=[_test(ranked, verdicts, j) for j in range(len(matrix.columns))],
        matrix={c.name: [cell.outcome for cell in rows[c.name].cells] for c in candidates},
        best=_best(ranked),
        p_right=verdicts.p_right if ranked.rows else None,
        differences=differences(ranked),
        notes=[*matrix.notes, *_notes(ranked, verdicts)],
    )


def _candidates(ranked: RankedMatrix) -> list[RankedCandidate]:
    fit = [
        RankedCandidate(
            name=ranked.rows[i].name,
            rank=int(ranked.ranking.ranks[i]),
            score=_tidy(ranked.ranking.scores[i]),
            group=ranked.groups[i],
            anchors_failed=int(ranked.evidence.anchors_failed[i]),
            loses_by=ranked.loses_by[i] if isinstance(ranked, RankedPatches) else None,
        )
        for i in ranked.order
    ]
    unfit = [
        RankedCandidate(
            name=row.name,
            rank=len(fit) + 1,
            # Some methods score below zero, and last place must not look better than those.
            score=min([0.0, *(candidate.score for candidate in fit)]),
            group=max(ranked.groups, default=-1) + 1,
            anchors_failed=int(ranked.evidence.counted_anchors.sum()),
            problem=row.problem,
        )
        for row in sorted(ranked.matrix.rows, key=lambda row: row.name)
        if row.problem is not None
    ]
    return fit + unfit


def _test(ranked: RankedMatrix, verdicts: Verdicts, j: int) -> JudgedTest:
    column, finding, auc = ranked.matrix.columns[j], verdicts.of(j), ranked.ranking.loo_auc[j]
    return JudgedTest(
        id=column.id,
        anchor=column.anchor,
        verdict=finding.verdict,
        p_wrong=finding.p_wrong,
        weight=_tidy(ranked.ranking.weights[j]),
        loo_auc=None if math.isnan(auc) else float(auc),
        reason=finding.reason,
        path=column.path,
        line=column.line,
        weak=column.weak,
        authors=list(column.authors),
        is_disputed=finding.verdict is Verdict.UNDECIDED and verdicts.fails_first_place(j),
    )


def _leaders(ranked: RankedMatrix) -> list[int]:
    return [i for i in ranked.order if ranked.ranking.ranks[i] == 1]


def _best(ranked: RankedMatrix) -> str | None:
    leaders = _leaders(ranked)
    if not ranked.evidence.passed.any():
        return None
    if ranked.current in leaders:
        return CURRENT
    # Patches that behave alike still differ in what a person would choose by.
    if isinstance(ranked, RankedPatches) and len({ranked.rows[i].digest for i in leaders}) > 1:
        return None
    return ranked.rows[leaders[0]].name if len({ranked.groups[i] for i in leaders}) == 1 else None


def _notes(ranked: RankedMatrix, verdicts: Verdicts) -> Iterator[str]:
    evidence, columns = ranked.evidence, ranked.matrix.columns
    if not ranked.rows:
        yield Omission("No candidate could run.")
        return
    if not columns:
        yield Omission("No test reaches the target, so there is nothing to judge by.")
        return
    idle = np.flatnonzero(evidence.anchor & ~evidence.counted_anchors)
    # One that was not run has a note of its own.
    has_run = (
        j for j in idle if any(r.cells[j].outcome is not Outcome.NOT_RUN for r in ranked.rows)
    )
    answers = [columns[j].id for j in idle if columns[j].id.startswith(ANSWER)]
    yield from (Omission(f"No candidate agrees with {answer}.") for answer in answers)
    if ignored := sorted({columns[j].id for j in has_run}.difference(answers)):
        yield Omission(f"Not counted, since no candidate passes: {some(ignored, 6)}.")
    if evidence.anchors_failed.min() > 0:
        yield Omission("No candidate passes every anchor.")
    if verdicts.unfit:
        yield verdicts.unfit
    elif len(set(ranked.groups)) == 1:
        yield "Nothing that was run tells the candidates apart."
    elif verdicts.p_right is not None and LOOKS_RIGHT_FROM <= verdicts.p_right < THIN_BELOW:
        yield (
            f"The evidence is thin: the chance that the best candidate is right is about "
            f"{verdicts.p_right:.0%}. More candidates or tests of your own would help."
        )
    yield from _about_examples(ranked)
    tied = len({ranked.groups[i] for i in _leaders(ranked)})
    if tied > 1 and not isinstance(ranked, RankedPatches):
        yield f"{tied} groups that behave differently tie for first place."


def _about_examples(ranked: RankedMatrix) -> Iterator[str]:
    """Yield a sentence each on the best candidate and ``current``, if they contradict the
    docstring.
    """
    for i in dict.fromkeys([ranked.order[0], *([0] if ranked.current is not None else [])]):
        for k, call in enumerate(ranked.matrix.calls):
            if (
                call.documented
                and (value := ranked.value(i, k))
                and not meets(value, call.documented)
            ):
                said = [
                    f"{'raises' if v.raised else 'gives'} {v.text}"
                    for v in (call.documented, value)
                ]
                claim = f"The docstring says that {call.text} {said[0]}"
                yield f"{claim}, but it {said[1]} in {ranked.rows[i].name}."
                break


def _tidy(number: float) -> float:
    """Drop the digits that depend on the order of a summation."""
    return float(f"{number:.12g}")
