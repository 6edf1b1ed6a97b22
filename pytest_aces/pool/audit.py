"""Audit a pool's own tests, on the candidate that passes most."""

from __future__ import annotations

import dataclasses
from collections import Counter

from pytest_aces.check.audit.flakiness import count_outcomes, flaky_among, repeat
from pytest_aces.check.audit.survivors import find_survivors, is_failed_check
from pytest_aces.check.audit.wrong_bodies import Wiring
from pytest_aces.check.reader import Reader
from pytest_aces.core.matrix import Matrix, Outcome, Row
from pytest_aces.core.overlay import Overlay
from pytest_aces.core.source.python_file import Source
from pytest_aces.core.source.versions import Version
from pytest_aces.core.target import FOLDER
from pytest_aces.execution.engine import Engine
from pytest_aces.execution.report import Report
from pytest_aces.execution.selection import Outside, Selection
from pytest_aces.execution.tripwires import with_tripwires
from pytest_aces.pool import Pool


def audit_pool(
    engine: Engine, pool: Pool, home: str, matrix: Matrix, overlays: dict[str, Overlay]
) -> Matrix:
    """Mark the pool's vacuous, weak and flaky tests.

    ``overlays`` has those of the rows that could run.
    """
    own = {c.id: j for j, c in enumerate(matrix.columns) if c.path.startswith(f"{FOLDER}/")}
    runnable = [row for row in matrix.rows if not row.problem]
    if not (own and runnable):
        return matrix
    base = max(runnable, key=lambda row: (_merit(row), row.digest))
    overlay, path = overlays[base.name], pool.target.path
    source = Source.from_bytes(overlay.files[path] or b"", path)
    reader = Reader(Version(pool.root))

    def run(overlay: Overlay, variant: str, tests: list[str], seed: int = 0) -> Report:
        files = sorted({matrix.columns[own[test]].path for test in tests})
        known = [test for test, j in own.items() if matrix.columns[j].path in files]
        seconds = {test: base.cells[own[test]].seconds for test in tests}
        chosen = Selection(Outside(files, home), overlay, tests, known=known)
        return engine.on_wrong_code(chosen, variant=variant, seed=seed, seconds=seconds)

    outcomes = {test: base.cells[j].outcome for test, j in own.items()}
    decided = (Outcome.PASSED, Outcome.FAILED, Outcome.ERROR)
    tally = {test: Counter([outcome]) for test, outcome in outcomes.items() if outcome in decided}
    if tally:
        count_outcomes(tally, run(overlay, "", list(tally), seed=1))
    # Counted apart, or a test that relies on one that is left out would seem flaky.
    steady = (test for test, seen in tally.items() if len(seen) == 1)
    chancy = {t: base.cells[own[t]].seconds for t in steady if reader.may_depend_on_chance(t)}
    flaky = flaky_among(tally | repeat(chancy, lambda seed, tests: run(overlay, "", tests, seed)))
    unproven = [
        test
        for test, j in own.items()
        if outcomes[test] is Outcome.PASSED and test not in flaky
        if not any(is_failed_check(row.cells[j]) for row in runnable)
    ]
    survivors = find_survivors({path: Wiring(source, [pool.target.qualname])}, unproven, run)
    vacuous, weak = survivors.accused(reader), survivors.weak(reader)
    if idle := [t for t in survivors.idle if len({r.cells[own[t]].outcome for r in runnable}) == 1]:
        # They may still use a result that was computed when the project was imported.
        report = run(with_tripwires([(source, pool.target)]), "", idle)
        for test in idle:
            cell, seen = report.cells.get(test), report.seen(test)
            if cell and cell.outcome is Outcome.PASSED and not (seen.tripped or seen.read):
                vacuous[test] = f"It never runs {pool.target.qualname}."
    columns = tuple(
        dataclasses.replace(
            c, vacuous=vacuous.get(c.id), flaky=flaky.get(c.id), weak=weak.get(c.id)
        )
        if c.id in own
        else c
        for c in matrix.columns
    )
    return dataclasses.replace(matrix, columns=columns)


def _merit(row: Row) -> int:
    outcomes = [cell.outcome for cell in row.cells]
    return outcomes.count(Outcome.PASSED) - len(outcomes) * (Outcome.TIMEOUT in outcomes)
