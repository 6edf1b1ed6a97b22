"""Let answers outrank statistics: each one is scored as one more anchor."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Mapping

from pytest_aces.core.matrix import CURRENT, NEEDS_AUTHOR, Cell, Column, Matrix, Outcome
from pytest_aces.core.result import JudgedTest, TargetResult, Verdict
from pytest_aces.core.target import PROJECT
from pytest_aces.execution.values.literals import input_in
from pytest_aces.pool.answers import Answers
from pytest_aces.scoring import Method
from pytest_aces.scoring.audited import judge_audited
from pytest_aces.scoring.verdicts import ANSWER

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
                _overrule(test, j, result)
    result.notes += [
        f"{test} has changed since you accepted it, so that answer no longer counts."
        for test, answer in answers.tests.items()
        if answer.right and test in digests and test not in standing.tests
    ]
    result.notes += _unconfirmed(matrix, standing)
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
    added = dict(_anchors(matrix, answers))
    if not added:
        return matrix
    return dataclasses.replace(
        matrix,
        columns=(*matrix.columns, *(Column(ANSWER + s, anchor=True) for s in added)),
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
        if not (answer := answers.tests.get(column.id)) or column.vacuous or column.flaky:
            continue
        # To fail a wrong test is no merit, where no candidate passes it.
        if answer.right or any(row.cells[j].outcome is Outcome.PASSED for row in matrix.rows):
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


def _unconfirmed(matrix: Matrix, answers: Answers) -> Iterator[str]:
    """Warn where calling a test wrong overturns most candidates, and names no value instead.

    There are many ways to fail a test, so those that are left may well be worse.
    """
    for j, column in enumerate(matrix.columns):
        if not (answer := answers.tests.get(column.id)) or answer.right:
            continue
        outcomes = [row.cells[j].outcome for row in matrix.rows]
        has_value = any(answers.value(call.text) for call in matrix.calls if j in call.columns)
        if outcomes.count(Outcome.PASSED) > sum(o.is_failure for o in outcomes) and not has_value:
            yield (
                f"Most candidates pass {column.id}, which you called wrong. Any that fails it now "
                "ranks above them, whatever it gives. Give the right value with aces review "
                "--expect, or use --forget if either would do."
            )


def _overrule(test: JudgedTest, column: int, result: TargetResult) -> None:
    test.p_wrong, test.is_disputed = float(not test.right), False
    # That current fails a patch's test is what the patch is for.
    is_for_patches = result.id == PROJECT.id
    outcomes = {n: row[column] for n, row in result.matrix.items()}
    on_current = outcomes.pop(CURRENT, Outcome.NOT_RUN)
    first = (c.name for c in result.candidates if c.rank == 1 and c.name in outcomes)
    failing = [CURRENT] if on_current.is_failure and not is_for_patches else []
    failing += (name for name in first if outcomes[name].is_failure)
    if not test.right:
        pins = on_current is Outcome.PASSED and not is_for_patches
        about_current = f" It pins a bug in {CURRENT}." if pins else ""
        test.verdict = Verdict.SUSPICIOUS
        test.reason = f"You answered that it is wrong.{about_current} Correct it or delete it."
    elif failing:
        test.verdict = Verdict.POSSIBLE_BUG
        test.reason = f"You answered that it is right, and {failing[0]} fails it."
    else:
        test.verdict, test.reason = Verdict.CONSISTENT, "You answered that it is right."
