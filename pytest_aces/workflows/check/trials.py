"""Run tests on mutants, within a budget, until one of them notices."""

from __future__ import annotations

import dataclasses
import threading
from collections.abc import Collection

from pytest_aces.candidates.mutants import Mutant
from pytest_aces.execution.engine import Engine
from pytest_aces.execution.job import Job
from pytest_aces.execution.monitor.unpatched import time
from pytest_aces.execution.report import Report
from pytest_aces.execution.selection import job_for
from pytest_aces.vocabulary.matrix import Outcome
from pytest_aces.vocabulary.overlay import Overlay
from pytest_aces.vocabulary.result import MutantCounts
from pytest_aces.workflows.check.reach import Reach

#: Stands for the test that noticed, where a file could not even be imported.
AN_IMPORT = "an import"


class Undecided(Exception):
    """The budget is spent, or the tests did not run on the mutant as they do on the code."""


class Budget:
    """Seconds, from the first time that it is asked."""

    def __init__(self, seconds: float) -> None:
        self._seconds, self._deadline = seconds, 0.0

    def is_spent(self) -> bool:
        self._deadline = self._deadline or time.monotonic() + self._seconds
        return time.monotonic() >= self._deadline


class Trials:
    """Any thread may call these."""

    def __init__(self, engine: Engine, suite: Report, reach: Reach, budget: Budget) -> None:
        self._engine, self._suite, self._reach, self._budget = engine, suite, reach, budget
        self.counts = MutantCounts()
        self._lock = threading.Lock()
        #: The tests that have passed on the code itself, without the rest of the suite around them.
        self._independent: set[str] = set()

    def survives(self, mutant: Mutant) -> bool:
        """False also when that could not be told. It goes into the counts."""
        try:
            is_caught = self.catcher(mutant, within_budget=True) is not None
        except Undecided:
            with self._lock:
                self.counts.left += 1
            return False
        with self._lock:
            self.counts.tried += 1
            self.counts.caught += is_caught
        return not is_caught

    def catcher(
        self, mutant: Mutant, among: list[str] | None = None, *, within_budget: bool = False
    ) -> str | None:
        """A test that fails on the mutant, and passes on the code."""
        for tests in [among] if among else self._reach.stages(mutant.site):
            if within_budget:
                self.check_budget()
            job = job_for(self._suite, set(tests))
            found = self.first_failure(job, mutant.overlay, tests)
            if found and not self._is_independent(found, job):
                everything = [
                    t for t, c in self._suite.cells.items() if c.outcome is Outcome.PASSED
                ]
                job = job_for(self._suite, self._suite.tests)
                if (found := self.first_failure(job, mutant.overlay, everything)) is None:
                    return None
                if not self._is_independent(found, job):
                    raise Undecided
            if found:
                return found
        return None

    def check_budget(self) -> None:
        if self._budget.is_spent():
            raise Undecided

    def first_failure(self, job: Job, overlay: Overlay, among: Collection[str]) -> str | None:
        """The job may hold further tests, which only prepare for those."""
        report = self._run(job, overlay, stop_at_failure=len(job.only or ()) == len(among))
        for test in among:
            cell = report.cells.get(test)
            if cell and cell.outcome.is_failure:
                return test
        if any(cell.outcome.is_failure for cell in report.uncollected.values()):
            return AN_IMPORT
        # A mutant can change the ids of tests that are made from the code's own tables.
        is_complete = all(t in report.cells or t not in report.tests for t in among)
        if not (is_complete and report.used.issuperset(overlay.files)):
            raise Undecided
        return None

    def _is_independent(self, test: str, job: Job) -> bool:
        name = repr(job.tests) if test == AN_IMPORT else test
        if name not in self._independent:
            report = self._run(job, Overlay(), stop_at_failure=False)
            passed = (t for t, cell in report.cells.items() if cell.outcome is Outcome.PASSED)
            self._independent.update(passed)
            if not any(cell.outcome.is_failure for cell in report.uncollected.values()):
                self._independent.add(repr(job.tests))
        return name in self._independent

    def _run(self, job: Job, overlay: Overlay, *, stop_at_failure: bool) -> Report:
        pace = self._engine.pace
        limits = pace.hurried({test: pace.seconds.get(test, 0.0) for test in job.only or ()})
        return self._engine.run(
            dataclasses.replace(
                job,
                overlay=job.overlay | overlay,
                stop_at_failure=stop_at_failure,
                exact=False,
                limits=limits,
            )
        )
