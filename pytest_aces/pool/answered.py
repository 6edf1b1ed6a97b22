"""Let answers outrank statistics: each one is scored as one more anchor."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Mapping

from pytest_aces.core.findings import Omission
from pytest_aces.core.matrix import CURRENT, NEEDS_AUTHOR, Cell, Column, Matrix, Outcome
from pytest_aces.core.result import JudgedTest, TargetResult, Verdict
from pytest_aces.core.target import PROJECT
from pytest_aces.execution.values.literals import input_in
from pytest_aces.pool.answers import Answers
from pytest_aces.scoring import Method
from pytest_aces.scoring.audited import judge_audited

_PASSED, _FAILED, _UNKNOWN = Cell(Outcome.PASSED), Cell(Outcome.FAILED), Cell(Outcome.NOT_RUN)
#: The verdicts that an answer overrules. The others were observed.
ESTIMATED = (Verdict.POSSIBLE_BUG, Verdict.SUSPICIOUS, Verdict.UNDECIDED, Verdict.CONSISTENT)


def judge_answered(
    matrix: Matrix, answers: Answers, digests: Mapping[str, str], name: str, method: Method
) -> TargetResult:
    """Score the matrix. ``digests`` tells which tests are still as they were when answered."""
    standing = in_force(answers, digests)
    result = judge_audited(with_answers(matrix, standing), name, method)
    width = len(matrix.columns)
    del result.tests[width:]
    result.matrix = {candidate: row[:width] for candidate, row in result.matrix.items()}
    for j, test in enumerate(result.tests):
        test.digest = digests.get(test.id)
        if answer := standing.tests.get(test.id):
            test.right = answer.right
            if test.verdict in ESTIMATED:
                # That current fails a patch's test is what the patch is for.
                has_current = CURRENT in result.matrix and not test.authors
                _overrule(test, result.matrix[CURRENT][j] if has_current else None)
    result.notes += [
        f"{test} has changed since you accepted it, so that answer no longer counts."
        for test, answer in answers.tests.items()
        if answer.right and test in digests and test not in standing.tests
    ]
    result.notes += [
        Omission(f"No candidate agrees with your answer about {subject}.")
        for subject, cells in _anchors(matrix, standing)
        if _PASSED not in cells
    ]
    for difference in result.differences:
        difference.is_settled |= bool(answers.value(difference.call))
    made = {input_in(call.text) for call in matrix.calls if answers.calls}
    result.notes += [
        f"{call} has not been run, so your answer about it does not count yet."
        for call in answers.calls
        # The answers about patches outlast the task that they were about.
        if input_in(call) not in made and matrix.target != PROJECT.id
    ]
    return result


def in_force(answers: Answers, digests: Mapping[str, str]) -> Answers:
    tests = {test: a for test, a in answers.tests.items() if digests.get(test) == a.digest}
    return Answers(tests, answers.calls)


def with_answers(matrix: Matrix, answers: Answers) -> Matrix:
    """Add an anchor for each answer after the last column. To pass it is to agree."""
    added = {subject: cells for subject, cells in _anchors(matrix, answers) if _PASSED in cells}
    if not added:
        return matrix
    return dataclasses.replace(
        matrix,
        columns=(*matrix.columns, *(Column(f"your answer about {s}", anchor=True) for s in added)),
        rows=tuple(
            dataclasses.replace(row, cells=row.cells + cells)
            for row, cells in zip(matrix.rows, zip(*added.values(), strict=True), strict=True)
        ),
    )


def with_model_answers(
    matrix: Matrix, by_model: Answers, by_person: Answers, digests: Mapping[str, str]
) -> Matrix:
    """Count a model's answers against the candidates that contradict them.

    They are never anchors.
    """
    standing = in_force(by_model, digests).overridden(in_force(by_person, digests))
    # Two answers that set the same candidates apart are most likely one opinion.
    splits = {tuple(cell is _FAILED for cell in cells) for _, cells in _anchors(matrix, standing)}
    counts = [sum(split[i] for split in splits) for i in range(len(matrix.rows))]
    rows = (
        dataclasses.replace(r, contradictions=n) for r, n in zip(matrix.rows, counts, strict=True)
    )
    return dataclasses.replace(matrix, rows=tuple(rows)) if splits else matrix


def _anchors(matrix: Matrix, answers: Answers) -> Iterator[tuple[str, list[Cell]]]:
    for j, column in enumerate(matrix.columns):
        if (answer := answers.tests.get(column.id)) and not (column.vacuous or column.flaky):
            yield column.id, [_agreement(row.cells[j], answer.right) for row in matrix.rows]
    for call in matrix.calls:
        if right := answers.value(call.text):
            yield (
                call.text,
                [_PASSED if value and value.key == right.key else _FAILED for value in call.values],
            )


def _agreement(cell: Cell, right: bool) -> Cell:
    if cell.outcome is Outcome.PASSED or cell.outcome.is_failure:
        return _PASSED if (cell.outcome is Outcome.PASSED) == right else _FAILED
    return _PASSED if cell.detail.startswith(NEEDS_AUTHOR) else _UNKNOWN


def _overrule(test: JudgedTest, on_current: Outcome | None) -> None:
    test.p_wrong, test.is_disputed = float(not test.right), False
    if not test.right:
        test.verdict = Verdict.SUSPICIOUS
        pins = f" It pins a bug in {CURRENT}." if on_current is Outcome.PASSED else ""
        test.reason = f"You answered that it is wrong.{pins} Correct it or delete it."
    elif on_current and on_current.is_failure:
        test.verdict = Verdict.POSSIBLE_BUG
        test.reason = f"You answered that it is right, and {CURRENT} fails it."
    else:
        test.verdict, test.reason = Verdict.CONSISTENT, "You answered that it is right."
