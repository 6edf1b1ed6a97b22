"""Runs that give no cells: for the audit, and for the check before a candidate is applied."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection

from pytest_aces.execution.anchors import suite_job
from pytest_aces.execution.cache import Caches
from pytest_aces.execution.job import Job, Report
from pytest_aces.execution.planner import Planner
from pytest_aces.execution.rows import Rows
from pytest_aces.execution.survey import Survey
from pytest_aces.pool import Pool


@dataclasses.dataclass
class Trials:
    _survey: Survey
    _planner: Planner
    _rows: Rows
    _caches: Caches

    def whole_suite(self, pool: Pool, source: bytes) -> Report:
        """All of the user's tests, with this in place of the target's file."""
        job = dataclasses.replace(self._survey.template, sources={pool.target.path: source})
        return self._rows.once(job, self._caches.suite)

    def run_own_tests(self, sources: dict[str, bytes], tests: list[str]) -> Report:
        """Some of the user's tests, on code that is wrong on purpose and may well hang."""
        cells = self._survey.report.cells
        job = _hurried(suite_job(self._survey, set(tests)), {t: cells[t].seconds for t in tests})
        job = dataclasses.replace(job, sources=sources)
        return self._rows.once(job, self._caches.suite)

    def run_pool_tests(
        self,
        pool: Pool,
        files: list[str],
        sources: dict[str, bytes],
        seconds: dict[str, float],
        seed: int = 0,
    ) -> Report:
        """The same for a pool's tests. ``seconds`` names them, with what each usually takes."""
        (block,) = self._planner.pool_blocks(pool, files)
        assert block.versions
        job = dataclasses.replace(block.job, sources=sources, only=list(seconds), seed=seed)
        return self._rows.once(_hurried(job, seconds), block.cache, block.versions.key)

    def repeat(self, seed: int, tests: Collection[str]) -> Report:
        """Some of the user's tests again. The first repeat is compared with the survey.

        It therefore has the tests before them in their files too, and a fresh interpreter, since
        only that orders its sets differently.
        """
        collected, wanted = self._survey.report.tests, set(tests)
        if seed == 1:
            last = max(index for index, test in enumerate(collected) if test in wanted)
            files = {collected[test].path for test in wanted}
            wanted = {t for t in list(collected)[: last + 1] if collected[t].path in files}
        job = suite_job(self._survey, wanted)
        job = dataclasses.replace(job, seed=seed, fork=job.fork and seed > 1)
        return self._rows.once(job, self._caches.suite)


def _hurried(job: Job, usual: dict[str, float]) -> Job:
    limits = {test: 0.5 + 20 * seconds for test, seconds in usual.items()}
    return dataclasses.replace(job, limits=limits)
