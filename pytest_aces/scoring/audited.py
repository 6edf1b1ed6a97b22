"""Score a matrix without the tests that the audit has already condemned."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable

from pytest_aces.scoring import Method
from pytest_aces.scoring.judge import judge
from pytest_aces.vocabulary.matrix import Column, Matrix
from pytest_aces.vocabulary.result import JudgedTest, TargetResult, Verdict


def judge_audited(matrix: Matrix, name: str, method: Method) -> TargetResult:
    voting = [j for j, column in enumerate(matrix.columns) if not (column.vacuous or column.flaky)]
    if len(voting) == len(matrix.columns):
        return judge(matrix, name, method)
    result = judge(without_columns(matrix, lambda c: bool(c.vacuous or c.flaky)), name, method)
    judged = dict(zip(voting, result.tests, strict=True))
    result.tests = [judged.get(j) or _condemned(column) for j, column in enumerate(matrix.columns)]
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


def _condemned(column: Column) -> JudgedTest:
    verdict = Verdict.FLAKY if column.flaky else Verdict.VACUOUS
    reason = column.flaky or column.vacuous or ""
    return JudgedTest(column.id, False, verdict, None, 0.0, None, reason, column.path, column.line)
