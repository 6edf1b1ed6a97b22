"""Choose the question whose answer would settle most."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np

from pytest_aces.core.findings import DISPUTED
from pytest_aces.core.matrix import CURRENT, Call, Matrix, Outcome, Value
from pytest_aces.core.result import TargetResult, Verdict
from pytest_aces.execution.values.literals import input_in
from pytest_aces.pool.answered import ESTIMATED, with_answers
from pytest_aces.pool.answers import Answers
from pytest_aces.scoring.agreement import answered
from pytest_aces.scoring.arrays import Floats, Ints
from pytest_aces.scoring.auto import auto
from pytest_aces.scoring.encoding import encode
from pytest_aces.scoring.groups import label

#: Belief in a candidate goes as this power of its score. It is flatter than for verdicts,
#: since questions pay where the scores have misled us.
SHARPNESS = 4
#: What a question about an input is worth beside one about a test, which settles a verdict too.
INPUT_WORTH = 0.9
#: In bits. Any less is rounding.
NO_GAIN = 1e-9
#: Once the candidates are settled, these are worth confirming, in this order.
DOUBTFUL = (Verdict.POSSIBLE_BUG, DISPUTED, Verdict.SUSPICIOUS, Verdict.UNDECIDED)


@dataclass(frozen=True)
class Doubt:
    """Whether a test is right or, without one, what a call should give."""

    #: The test's id or the call's text.
    subject: str
    column: int | None
    #: For a test, the call that it turns on, if we can tell.
    call: Call | None


def next_question(
    matrix: Matrix, result: TargetResult, answers: Answers, skipped: Collection[str] = ()
) -> Doubt | None:
    """Choose the next question. ``result`` is ``matrix`` judged with ``answers``."""
    is_open = [
        test.id not in skipped
        and test.right is None
        and test.verdict in ESTIMATED
        # No answer about a patch's test matters unless some patch fails it.
        and (not test.authors or any(result.matrix[p.name][j].is_failure for p in result.patches))
        for j, test in enumerate(result.tests)
    ]
    for column, call in (*_about_candidates(matrix, result, answers), *_about_verdicts(result)):
        if column is not None and is_open[column]:
            return Doubt(result.tests[column].id, column, _turning_call(matrix, column))
        if call and call.text not in skipped and not answers.value(call.text):
            # Asked by way of a test that turns on it, one answer settles both.
            for j in call.columns:
                if is_open[j] and _turning_call(matrix, j) is call:
                    return Doubt(result.tests[j].id, j, call)
            return Doubt(call.text, None, call)
    return None


def disputed_calls(matrix: Matrix, result: TargetResult, answers: Answers) -> list[Call]:
    """Return one input for each way in which the candidates split, the most telling first."""
    calls = (call for _, call in _about_candidates(matrix, result, answers) if call)
    return [call for call in calls if not (call.documented or answers.value(call.text))]


def options_of(call: Call) -> list[str]:
    """Return the competing values, in an order that says nothing of who gives them."""
    return sorted({f"raises {v.text}" if v.raised else v.text for v in call.values if v})


def implied(matrix: Matrix, column: int, call: Call, value: Value) -> bool | None:
    """Tell whether the test is right, if the candidates that give the right value tell."""
    outcomes = {
        row.cells[column].outcome
        for row, given in zip(matrix.rows, call.values, strict=True)
        if given and given.key == value.key
    }
    return Outcome.PASSED in outcomes if outcomes in ({Outcome.PASSED}, {Outcome.FAILED}) else None


def can_answer(call: Call) -> bool:
    """Tell whether its text says all there is to say about the input."""
    return input_in(call.text) is not None


def _about_candidates(
    matrix: Matrix, result: TargetResult, answers: Answers
) -> Iterator[tuple[int | None, Call | None]]:
    """Yield whatever splits the candidates that may still be right, by the information in its
    answer.
    """
    rows = [i for i, row in enumerate(matrix.rows) if row.problem is None]
    if not rows:
        return
    standing = {test.id: answers.tests[test.id] for test in result.tests if test.right is not None}
    evidence = encode(with_answers(matrix, Answers(standing, answers.calls)), rows)
    if result.patches:
        ranks = {candidate.name: candidate.rank for candidate in result.candidates}
        names = (matrix.rows[i].name for i in rows)
        odds = [(name != CURRENT or ranks[name] == 1) / ranks[name] ** SHARPNESS for name in names]
        belief, split_by = np.array(odds), evidence.failed
    else:
        belief = evidence.trusted * auto(evidence).candidates ** SHARPNESS
        split_by = evidence.passed
    belief /= belief.sum()

    options: list[tuple[float, int | None, Call | None]] = [
        (_entropy(sides.astype(np.intp), belief), j, None)
        for j, sides in enumerate(split_by.T[: len(matrix.columns)])
    ]
    is_answer, splits = answered(evidence), set()
    for k, call in sorted(enumerate(matrix.calls), key=lambda pair: _plainness(pair[1])):
        sides = np.where(is_answer[:, k], evidence.values[:, k] + 1, 0)
        # One input for each way to split them, so that a skip does not bring the same again.
        split = label(sides[evidence.trusted].tolist()).tobytes()
        # Where good candidates raise or hang, the user has probably no answer either.
        gain = INPUT_WORTH * float(belief @ is_answer[:, k]) * _entropy(sides, belief)
        if gain > NO_GAIN and split not in splits and can_answer(call):
            splits.add(split)
            options.append((gain, None, call))
    options.sort(key=lambda option: -round(option[0], 9))
    yield from ((column, call) for gain, column, call in options if gain > NO_GAIN)


def _plainness(call: Call) -> tuple[bool, int, str]:
    return not call.columns, len(call.text), call.text


def _about_verdicts(result: TargetResult) -> Iterator[tuple[int, None]]:
    for kind in DOUBTFUL:
        for j, test in enumerate(result.tests):
            if test.kind == kind:
                yield j, None


def _entropy(labels: Ints, belief: Floats) -> float:
    shares = np.bincount(labels, belief)
    shares = shares[shares > 0]
    return float(-shares @ np.log2(shares))


def _turning_call(matrix: Matrix, column: int) -> Call | None:
    """Return the test's only call, or else the only one on which the candidates differ."""
    calls = [call for call in matrix.calls if column in call.columns]
    if len(calls) > 1:
        calls = [c for c in calls if len({value.key for value in c.values if value}) > 1]
    return calls[0] if len(calls) == 1 else None
