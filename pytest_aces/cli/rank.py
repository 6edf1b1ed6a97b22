"""Rank implementations from your own table of test outcomes, in a CSV or .npy file.

Each row is a candidate and each column a test: 1 for a pass, 0 for a failure, and nothing for a
test that was not run. A header row and a first column of names are optional.
"""

from __future__ import annotations

import argparse
import dataclasses
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_aces.core.errors import AcesError, did_you_mean
from pytest_aces.core.matrix import Cell, Column, Matrix, Outcome, Row

if TYPE_CHECKING:
    from pytest_aces.core.result import TargetResult
    from pytest_aces.scoring.table import Table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="candidates by tests, 1 or 0")
    parser.add_argument("--method", default="auto", help="how to score (default: auto)")
    parser.add_argument(
        "--anchor", action="append", default=[], metavar="TEST", help="trust this test; repeatable"
    )
    parser.add_argument("--transpose", action="store_true", help="each row of the file is a test")
    parser.add_argument("--json", action="store_true", help="print JSON instead of tables")


def run(args: argparse.Namespace) -> int:
    from pytest_aces.pool.hooks import find_method
    from pytest_aces.scoring.judge import judge

    method = find_method(args.method)
    matrix = _matrix(args.file.name, _read(args.file), args.anchor, args.transpose)
    result = judge(matrix, args.method, method)
    if args.json:
        print(json.dumps({"format": 1, "targets": [dataclasses.asdict(result)]}))
    else:
        print(*_report(result), sep="\n")
    return 0


def _read(path: Path) -> Table:
    from pytest_aces.scoring.table import parse_table

    try:
        if path.suffix.lower() == ".npy":
            return _read_array(path)
        return parse_table(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise AcesError(f"{path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise AcesError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.") from None
    except AcesError as error:
        raise AcesError(f"{path}: {error}.") from None


def _read_array(path: Path) -> Table:
    import numpy as np

    from pytest_aces.scoring.table import Table

    try:
        with path.open("rb") as file:
            array = np.lib.format.read_array(file, allow_pickle=False)
    except (ValueError, MemoryError) as error:
        raise AcesError(f"this is not an array of numbers from numpy.save ({error})") from None
    if array.ndim != 2 or not array.size or array.dtype.kind not in "biuf":
        raise AcesError(f"expected a matrix of numbers, not {array.dtype} of shape {array.shape}")
    if len(strays := np.argwhere((array != 0) & (array != 1) & ~np.isnan(array))):
        i, j = strays[0]
        raise AcesError(f"cell [{i}, {j}] is {array[i, j]}, not 1, 0 or NaN")
    outcomes = {1: Outcome.PASSED, 0: Outcome.FAILED}
    return Table([[outcomes.get(n, Outcome.NOT_RUN) for n in row.tolist()] for row in array])


def _matrix(name: str, table: Table, anchors: Sequence[str], transpose: bool) -> Matrix:
    outcomes: Sequence[Sequence[Outcome]] = table.cells
    candidates, tests = table.row_names, table.column_names
    if transpose:
        outcomes, candidates, tests = list(zip(*outcomes, strict=True)), tests, candidates
    candidates = candidates or _numbered("c", len(outcomes))
    tests = tests or _numbered("t", len(outcomes[0]))
    for anchor in anchors:
        if anchor not in tests:
            raise AcesError(f"{name} has no test {anchor!r}.{did_you_mean(anchor, tests)}")
    cells = {outcome: Cell(outcome) for outcome in Outcome}
    rows = (
        Row(candidate, tuple(cells[outcome] for outcome in row))
        for candidate, row in zip(candidates, outcomes, strict=True)
    )
    return Matrix(name, tuple(Column(test, test in anchors) for test in tests), tuple(rows))


def _numbered(prefix: str, count: int) -> list[str]:
    return [f"{prefix}{i:0{len(str(count - 1))}}" for i in range(count)]


def _report(result: TargetResult) -> Iterator[str]:
    yield f"{len(result.candidates)} candidates by {len(result.tests)} tests, by {result.method}\n"
    yield from _aligned(
        ["rank", "candidate", "score", "group"],
        *([str(c.rank), c.name, _number(c.score), str(c.group)] for c in result.candidates),
    )
    yield ""
    yield from _aligned(
        ["test", "verdict", "p_wrong", "weight", "loo_auc", "reason"],
        *(
            [t.id, t.kind, *map(_number, [t.p_wrong, t.weight, t.loo_auc]), t.reason]
            for t in result.tests
        ),
    )
    yield from (f"\n{note}" for note in result.notes)


def _number(number: float | None) -> str:
    return "-" if number is None else f"{number:.3f}"


def _aligned(*lines: Sequence[str]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for fields in lines:
        yield "  ".join(map(str.ljust, fields, widths)).rstrip()
