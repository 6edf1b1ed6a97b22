"""Put the blocks' reports together into a matrix."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence

from pytest_aces.errors import AcesError
from pytest_aces.execution.blocks import Block
from pytest_aces.execution.job import Collected, Kind
from pytest_aces.matrix import Cell, Column, Matrix, Outcome, Row
from pytest_aces.pool import Candidate, Pool
from pytest_aces.pool.source import digest
from pytest_aces.pool.splice import Spliced


def splice_all(pool: Pool, candidates: Sequence[Candidate]) -> list[Spliced | str]:
    """For each candidate its version of the file, or why there is none."""
    spliced = {data: _try_splice(pool, c) for data, c in {c.data: c for c in candidates}.items()}
    # Each broken file gets a message with its own name.
    return [
        found if isinstance(found := spliced[c.data], Spliced) else _try_splice(pool, c)
        for c in candidates
    ]


def assemble(
    pool: Pool,
    candidates: Sequence[Candidate],
    versions: Sequence[Spliced | str],
    blocks: Sequence[Block],
    untrusted: Collection[str],
) -> Matrix:
    tests = [block.tests() for block in blocks]
    columns = tuple(
        Column(test, block.job.kind is not Kind.POOL and test not in untrusted, *place[:2])
        for block, places in zip(blocks, tests, strict=True)
        for test, place in places.items()
    )
    distinct = dict.fromkeys(v.data for v in versions if isinstance(v, Spliced))
    cells = {source: _row_cells(pool, blocks, tests, source) for source in distinct}
    rows = tuple(
        Row(candidate.name, cells[version.data], version.code, digest=digest(version.data))
        if isinstance(version, Spliced)
        else Row(candidate.name, (Cell(Outcome.NOT_RUN),) * len(columns), problem=version)
        for candidate, version in zip(candidates, versions, strict=True)
    )
    causes = {
        column.id: cell.detail
        for row in cells.values()
        for column, cell in zip(columns, row, strict=True)
        if cell.outcome is Outcome.NOT_RUN
    }
    for block, places in zip(blocks, tests, strict=True):
        if block.job.kind is Kind.POOL and block.reports:
            empty = {*(block.job.files or ())} - {place.path for place in places.values()}
            causes |= dict.fromkeys(sorted(empty), "has no test that pytest finds and selects")
    return Matrix(pool.target.id, columns, rows, notes=tuple(grouped(causes, "Not run")))


def _try_splice(pool: Pool, candidate: Candidate) -> Spliced | str:
    try:
        return pool.splice(candidate)
    except AcesError as error:
        return str(error)


def _row_cells(
    pool: Pool, blocks: Sequence[Block], tests: Sequence[dict[str, Collected]], source: bytes
) -> tuple[Cell, ...]:
    cells = [c for b, t in zip(blocks, tests, strict=True) for c in b.cells(source, t)]
    if any(block.reports[source].facts.get("loaded") for block in blocks):
        return tuple(cells)
    unloaded = Cell(
        Outcome.NOT_RUN,
        f"never imports {pool.target.path}; if it imports an installed copy, install the project "
        "with pip install -e or set pytest's pythonpath",
    )
    return tuple(unloaded if c.outcome in (Outcome.PASSED, Outcome.FAILED) else c for c in cells)


def grouped(causes: dict[str, str], heading: str) -> list[str]:
    """One sentence for each cause, naming the first test that it holds for."""
    tests = defaultdict(list)
    for test, cause in causes.items():
        tests[cause].append(test)
    return [
        f"{heading}: {first} {cause}." + (f" So do {len(rest)} more." if rest else "")
        for cause, (first, *rest) in tests.items()
    ]
