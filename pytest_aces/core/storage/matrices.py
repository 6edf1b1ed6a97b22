"""The matrix behind a saved result, so that it can be scored again without running anything."""

from __future__ import annotations

from dataclasses import astuple
from pathlib import Path
from typing import Any

from pytest_aces.core.matrix import Call, Cell, Column, Matrix, Outcome, Row, Value
from pytest_aces.core.result import TargetResult
from pytest_aces.core.storage.documents import reading
from pytest_aces.core.storage.state import state_path, write_state
from pytest_aces.core.target import Target

FORMAT = 1


def save_matrix(root: Path, matrix: Matrix) -> None:
    # Most cells and values are repeats, so each is stored once and referred to by its number.
    cells: dict[tuple[Any, ...], int] = {}
    # Equal values are mostly one object, and its id is much quicker to look up.
    values = {id(value): value for call in matrix.calls for value in call.values}
    numbers = {key: index for index, key in enumerate(values)}

    def number(c: Cell) -> int:
        return cells.setdefault((c.outcome, c.detail, c.own_fault, c.xfailed, c.line), len(cells))

    rows = [{**vars(row), "cells": list(map(number, row.cells))} for row in matrix.rows]
    calls = [
        [call.text, call.columns, [numbers[id(value)] for value in call.values]]
        for call in matrix.calls
    ]
    content = {
        "format": FORMAT,
        "columns": list(map(vars, matrix.columns)),
        "rows": rows,
        "calls": calls,
        "documented": {
            k: astuple(c.documented) for k, c in enumerate(matrix.calls) if c.documented
        },
        "notes": matrix.notes,
        "cells": list(cells),
        "values": [v and (v.key, v.text, v.raised) for v in values.values()],
    }
    write_state(root, _path(root, matrix.target), content)


def load_matrix(root: Path, result: TargetResult) -> Matrix:
    with reading(_path(root, result.id), FORMAT, "Judge again with: pytest --aces") as content:
        matrix = _decode(result.id, content)
        if not _is_behind(matrix, result):
            raise ValueError(f"it is not the matrix behind the saved result of {result.id}")
        return matrix


def _decode(target: str, content: dict[str, Any]) -> Matrix:
    cells = [
        Cell(Outcome(outcome), detail, own_fault, xfailed, line=line)
        for outcome, detail, own_fault, xfailed, line in content["cells"]
    ]
    values = [fields and Value(*fields) for fields in content["values"]]
    documented = {int(k): Value(*fields) for k, fields in content.get("documented", {}).items()}
    return Matrix(
        target,
        tuple(Column(**fields) for fields in content["columns"]),
        tuple(
            Row(**{**fields, "cells": tuple(cells[number] for number in fields["cells"])})
            for fields in content["rows"]
        ),
        tuple(
            Call(text, tuple(columns), tuple(values[n] for n in numbers), documented.get(k))
            for k, (text, columns, numbers) in enumerate(content["calls"])
        ),
        tuple(content["notes"]),
    )


def _is_behind(matrix: Matrix, result: TargetResult) -> bool:
    same_tests = [column.id for column in matrix.columns] == [test.id for test in result.tests]
    outcomes = {row.name: [cell.outcome for cell in row.cells] for row in matrix.rows}
    return same_tests and outcomes == result.matrix


def _path(root: Path, target_id: str) -> Path:
    return state_path(root, "matrices", Target.from_id(target_id))
