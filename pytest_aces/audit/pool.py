"""Audit a pool's own tests, on the candidate that passes most."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

from pytest_aces.audit.reading import Reader
from pytest_aces.audit.repeats import find_flaky
from pytest_aces.audit.vacuity import find_survivors, is_failed_check
from pytest_aces.audit.wiring import Wiring
from pytest_aces.execution.anchors import with_tripwires
from pytest_aces.execution.executor import Executor
from pytest_aces.execution.job import Report
from pytest_aces.matrix import Matrix, Outcome, Row
from pytest_aces.pool import Candidate, Pool
from pytest_aces.pool.source import Source
from pytest_aces.pool.target import FOLDER


def audit_pool(
    executor: Executor, pool: Pool, candidates: Sequence[Candidate], matrix: Matrix
) -> Matrix:
    own = {c.id: j for j, c in enumerate(matrix.columns) if c.path.startswith(f"{FOLDER}/")}
    runnable = [row for row in matrix.rows if not row.problem]
    if not (own and runnable):
        return matrix
    base = max(runnable, key=lambda row: (_merit(row), row.digest))
    candidate = next(candidate for candidate in candidates if candidate.name == base.name)
    source = Source.from_bytes(pool.splice(candidate).data, pool.target.path)
    reader = Reader(pool.root)
    paths = {test: matrix.columns[j].path for test, j in own.items()}

    def run(sources: dict[str, bytes], tests: list[str], seed: int = 0) -> Report:
        seconds = {test: base.cells[own[test]].seconds for test in tests}
        files = sorted({paths[test] for test in tests})
        return executor.trials.run_pool_tests(pool, files, sources, seconds, seed)

    flaky = find_flaky(
        {test: base.cells[j].outcome for test, j in own.items()},
        reader.may_depend_on_chance,
        lambda seed, tests: run({source.name: source.data}, tests, seed),
    )
    unproven = [
        test
        for test, j in own.items()
        if base.cells[j].outcome is Outcome.PASSED and test not in flaky
        if not any(is_failed_check(row.cells[j]) for row in runnable)
    ]
    survivors = find_survivors({source.name: Wiring(source, [pool.target.qualname])}, unproven, run)
    vacuous = survivors.accused(reader)
    if idle := [
        t for t in survivors.idle if len({row.cells[own[t]].outcome for row in runnable}) == 1
    ]:
        # They may still use a result that was computed when the project was imported.
        report = run(with_tripwires([(source, pool.target)]), idle)
        for test in idle:
            cell = report.cells.get(test)
            if cell and cell.outcome is Outcome.PASSED and not report.extra(test, "tripped"):
                vacuous[test] = f"It never runs {pool.target.qualname}."
    columns = tuple(
        dataclasses.replace(column, vacuous=vacuous.get(column.id), flaky=flaky.get(column.id))
        if column.id in own
        else column
        for column in matrix.columns
    )
    return dataclasses.replace(matrix, columns=columns)


def _merit(row: Row) -> int:
    outcomes = [cell.outcome for cell in row.cells]
    return outcomes.count(Outcome.PASSED) - len(outcomes) * (Outcome.TIMEOUT in outcomes)
