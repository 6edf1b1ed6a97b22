"""Score a matrix without the tests that the audit has condemned, or that are set aside."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable

from pytest_aces.core.matrix import Column, Matrix
from pytest_aces.core.result import JudgedTest, TargetResult, Verdict
from pytest_aces.scoring import Method
from pytest_aces.scoring.judge import judge


def judge_audited(matrix: Matrix, name: str, method: Method) -> TargetResult:
    voting = [j for j, column in enumerate(matrix.columns) if column.has_vote]
    if len(voting) == len(matrix.columns):
        return judge(matrix, name, method)
    result = judge(without_columns(matrix, lambda column: not column.has_vote), name, method)
    judged = dict(zip(voting, result.tests, strict=True))
    result.tests = [
        judged.get(j) or _without_vote(column) for j, column in enumerate(matrix.columns)
    ]
    outcomes = {row.name: [cell.outcome for cell in row.cells] for row in matrix.rows}
    result.matrix = {candidate: outcomes[candidate] for candidate in result.matrix}
    return result


def without_columns(matrix: Matrix, is_unwanted: Callable[[Column], bool]) -> Matrix:
    kept = [j for j, column in enumerate(matrix.columns) if not is_unwanted(column)]
    if len(kept) == len(matrix.columns):
        return matrix
    moved = {old: new for new, old in enumerate(kept)}
    return dataclasses.replace(
        matrix,
        columns=tuple(matrix.columns[j] for j in kept),
        rows=tuple(
            dataclasses.replace(row, cells=tuple(row.cells[j] for j in kept)) for row in matrix.rows
        ),
        calls=tuple(
            dataclasses.replace(call, columns=tuple(moved[j] for j in call.columns if j in moved))
            for call in matrix.calls
        ),
    )


def _without_vote(column: Column) -> JudgedTest:
    reasons = {
        Verdict.FLAKY: column.flaky,
        Verdict.VACUOUS: column.vacuous,
        None if column.anchor else Verdict.UNDECIDED: column.excused,
    }
    verdict, reason = next((verdict, reason) for verdict, reason in reasons.items() if reason)
    test = JudgedTest(column.id, column.anchor, verdict, None, 0.0, None, reason)
    test.path, test.line, test.authors = column.path, column.line, list(column.authors)
    test.is_set_aside = reason == column.excused
    return test
