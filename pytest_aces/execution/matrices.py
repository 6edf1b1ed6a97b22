"""Overlays by batches of tests: the matrix."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pytest_aces.core.matrix import Cell, Column, Matrix, Outcome, Row
from pytest_aces.core.overlay import Overlay
from pytest_aces.execution.batches import Batch, BatchResult, run_batch
from pytest_aces.execution.engine import Engine
from pytest_aces.execution.remedies import INSTALL, explain_unreachable, grouped
from pytest_aces.execution.selection import Outside


@dataclass
class Execution:
    matrix: Matrix
    #: Of the rows that have one.
    overlays: dict[str, Overlay]
    results: list[BatchResult]
    #: How many cells were run this time, and how many came from the cache.
    executed: int
    cached: int


def execute(
    engine: Engine,
    name: str,
    rows: Mapping[str, Overlay | str],
    batches: Sequence[Batch],
    must_use: str | None = None,
) -> Execution:
    """Make the matrix. Each row has an overlay, or the reason why not. Equal overlays run once.

    ``must_use`` is a file of the overlays. A row whose tests never come to it has shown nothing.
    """
    named = {row: overlay for row, overlay in rows.items() if isinstance(overlay, Overlay)}
    overlays = list(dict.fromkeys(named.values()))
    results = [run_batch(engine, batch, overlays) for batch in batches]
    columns = tuple(
        Column(test, not isinstance(result.batch.chosen.tests, Outside), place.path, place.line)
        for result in results
        for test, place in result.tests.items()
    )
    cells = {overlay: _row(results, overlay, must_use) for overlay in overlays}
    causes = {
        column.id: cell.detail
        for row in cells.values()
        for column, cell in zip(columns, row, strict=True)
        if cell.outcome is Outcome.NOT_RUN
    }
    for result in results:
        if isinstance(tests := result.batch.chosen.tests, Outside) and overlays:
            empty = set(tests.files) - {place.path for place in result.tests.values()}
            causes |= dict.fromkeys(sorted(empty), "has no test that pytest finds and selects")
    blank = (Cell(Outcome.NOT_RUN),) * len(columns)
    matrix_rows = tuple(
        Row(row, cells[overlay])
        if isinstance(overlay, Overlay)
        else Row(row, blank, problem=overlay)
        for row, overlay in rows.items()
    )
    executed, cached = (
        sum(
            cell.outcome is not Outcome.NOT_RUN
            for result in results
            for overlay, report in result.reports.items()
            for cell in (result.cells[overlay] if report.is_new == is_new else [])
        )
        for is_new in (True, False)
    )
    matrix = Matrix(name, columns, matrix_rows, notes=tuple(grouped(causes, "Not run")))
    return Execution(matrix, named, results, executed, cached)


def _row(
    results: Sequence[BatchResult], overlay: Overlay, must_use: str | None
) -> tuple[Cell, ...]:
    """Return its cells, if it was the overlay that the tests ran on."""
    cells = tuple(cell for result in results for cell in result.cells[overlay])
    reports = [result.reports[overlay] for result in results]
    used = {name for report in reports for name in report.used}
    why = explain_unreachable(reports, overlay.files)
    if not why and must_use and must_use not in used:
        why = f"never imports {must_use}; if it imports an installed copy, {INSTALL}"
    if not why:
        return cells
    unproven = Cell(Outcome.NOT_RUN, why)
    return tuple(unproven if c.outcome in (Outcome.PASSED, Outcome.FAILED) else c for c in cells)
