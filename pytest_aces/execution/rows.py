"""Run the same tests on many versions of the code, and no cell that the cache has."""

from __future__ import annotations

import dataclasses
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from pytest_aces.execution.cache import Cache
from pytest_aces.execution.job import Job, Kind, Report
from pytest_aces.execution.stamps import key_of
from pytest_aces.execution.versions import TestVersions
from pytest_aces.execution.workers import Workers
from pytest_aces.matrix import Cell, Outcome
from pytest_aces.progress import Progress

T = TypeVar("T")
R = TypeVar("R")

#: A candidate that has hung once gets this many times what a test takes elsewhere,
_SLOWDOWN = 20
#: and at least this long, or this share of the full limit.
_LEAST_SECONDS, _LEAST_SHARE = 0.05, 0.02
#: A test that ends within this share of that was nowhere near being cut short.
_QUICK_SHARE = 0.25


class Rows:
    def __init__(self, workers: Workers, progress: Progress) -> None:
        self._workers = workers
        self._progress = progress
        self._lock = threading.Lock()
        #: How many cells of the matrix were run, by target.
        self.executed: Counter[str] = Counter()

    def map(self, function: Callable[[T], R], items: Iterable[T]) -> list[R]:
        """Enough threads to keep the workers busy. They only wait."""
        pool = ThreadPoolExecutor(self._workers.size + 1)
        try:
            return list(pool.map(function, items))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def once(self, job: Job, cache: Cache, version: str = "") -> Report:
        """One job, cached as a whole. ``version`` covers the content of a pool's test files."""
        key = key_of(dataclasses.replace(job, **_PACE), version)
        if (report := cache.get(key)) is None:
            report = self._workers.run(job)
            _keep(cache, key, job, report)
        return report

    def run(
        self, jobs: Sequence[Job], cache: Cache, versions: TestVersions | None = None
    ) -> list[Report]:
        """Jobs that differ only in their sources. Cells are cached one by one."""
        rows = [_Row(job, cache, versions, self._execute) for job in jobs]

        def begin(row: _Row) -> None:
            row.begin()
            self._progress.advance()

        pending = [row for row in rows if row.is_pending()]
        self._progress.expect(len(pending))
        self.map(begin, pending)
        if stopped := [row for row in rows if row.is_pending()]:
            usual = _slowest_finishes(row.report for row in rows)
            self.map(lambda row: row.finish_after_hang(usual), stopped)
        return [row.report for row in rows]

    def _execute(self, job: Job) -> Report:
        report = self._workers.run(job)
        with self._lock:
            self.executed[job.target] += 0 if job.record else len(report.cells)
        return report


#: Fields that come from earlier timings, and so differ from run to run.
_PACE: dict[str, Any] = {"limits": {}, "import_limit": 0.0, "allowance": 0.0, "preload": []}


def _keep(cache: Cache, key: str, job: Job, report: Report) -> None:
    # A worker that did not start says nothing about the code.
    if report.uncollected.get("", Cell(Outcome.ERROR)).outcome is not Outcome.NOT_RUN:
        covered = [*job.sources, *((job.files or ()) if job.kind is Kind.POOL else ())]
        cache.put(key, report, ignoring=covered)


class _Row:
    def __init__(
        self,
        job: Job,
        cache: Cache,
        versions: TestVersions | None,
        execute: Callable[[Job], Report],
    ) -> None:
        self._job, self._cache, self._versions, self._execute = job, cache, versions, execute
        whole_suite = job.kind is Kind.SUITE and job.files is None
        self._key = key_of(
            dataclasses.replace(job, files=None, only=None, skip=[], **_PACE), whole_suite
        )
        self.report = cache.get(self._key) or Report()
        #: The files whose tests are not known yet.
        self._unlisted = list(job.files or [""])
        if versions:
            self.report, self._unlisted = versions.still_valid(self.report)
        elif job.only is not None and not whole_suite:
            known = {*self.report.facts.get("asked", ())}
            self._unlisted = self._unlisted if set(job.only) - known else []
        elif self.report.tests or self.report.uncollected:
            self._unlisted = []

    def is_pending(self) -> bool:
        return bool(self._unlisted or self._missing())

    def begin(self) -> None:
        self._run(stop_at_timeout=True)

    def finish_after_hang(self, usual: dict[str, float]) -> None:
        """Hurry through the rest, then give some tests that were cut short their full time."""
        job = self._job
        own = max(_slowest_finishes([self.report]).values(), default=0.0)
        least = max(_LEAST_SECONDS, job.limit * _LEAST_SHARE, own * _SLOWDOWN)
        short = {
            test: limit
            for test in self._missing()
            if test in usual
            and (limit := max(least, usual[test] * _SLOWDOWN)) < job.limits.get(test, job.limit)
        }
        self._run(limits={**job.limits, **short}, keep=False)
        cells = self.report.cells
        cut = [test for test in short if test in cells and cells[test].outcome is Outcome.TIMEOUT]
        # One that is either quick or never done is most likely stuck. Any other may just be slow.
        finishes = _slowest_finishes([self.report]).values()
        looks_stuck = bool(finishes) and max(finishes) < least * _QUICK_SHARE
        samples = list(dict.fromkeys(cut[len(cut) // 2 :][:1] + ([] if looks_stuck else cut[-1:])))
        if samples:
            self._run(again=samples, keep=False)
        if any(cells[test].outcome is not Outcome.TIMEOUT for test in samples if test in cells):
            # It is slow and not stuck, so the short limits proved nothing.
            self._run(again=[test for test in cut if test not in samples], keep=False)
        else:
            for test in set(cut) - set(samples):
                detail = f"{cells[test].detail}, after using up the full limit on other tests"
                cells[test] = dataclasses.replace(cells[test], detail=detail)
        _keep(self._cache, self._key, job, self.report)

    def _missing(self) -> list[str]:
        report, only = self.report, self._job.only
        wanted = report.tests if only is None else (t for t in only if t in report.tests)
        settled = {*report.cells, *self._job.skip}
        return [] if "" in report.uncollected else [t for t in wanted if t not in settled]

    def _run(self, again: Sequence[str] | None = None, keep: bool = True, **changes: Any) -> None:
        job, report = self._job, self.report
        for test in again or ():
            report.cells.pop(test, None)
        if not self.is_pending():
            return
        if job.kind is Kind.POOL:
            changes["files"] = sorted(
                {*self._unlisted, *(report.tests[t].path for t in self._missing())}
            )
        # The whole suite is run for the sake of the state that earlier tests leave.
        whole_suite = job.kind is Kind.SUITE and job.files is None
        hung = [t for t, cell in report.cells.items() if cell.outcome is Outcome.TIMEOUT]
        skip = [
            *job.skip,
            *(hung if whole_suite else report.cells),
            *report.uncollected.keys() - {""},
        ]
        report.uncollected.pop("", None)
        report.update(self._execute(dataclasses.replace(job, skip=skip, **changes)))
        self._unlisted = []
        report.facts["asked"] = sorted({*report.facts.get("asked", ()), *(job.only or ())})
        if self._versions:
            self._versions.mark(report)
        if keep:
            _keep(self._cache, self._key, job, report)


def _slowest_finishes(reports: Iterable[Report]) -> dict[str, float]:
    slowest: dict[str, float] = {}
    for report in reports:
        for test, cell in report.cells.items():
            if cell.outcome in (Outcome.PASSED, Outcome.FAILED):
                slowest[test] = max(cell.seconds, slowest.get(test, 0.0))
    return slowest
