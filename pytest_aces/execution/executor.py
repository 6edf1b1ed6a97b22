"""From pools to matrices."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Sequence
from pathlib import Path

from pytest_aces.execution.anchors import find_reach
from pytest_aces.execution.assembly import assemble, grouped, splice_all
from pytest_aces.execution.cache import Caches
from pytest_aces.execution.invocation import Invocation
from pytest_aces.execution.job import Setup
from pytest_aces.execution.observe import observe
from pytest_aces.execution.planner import Planner
from pytest_aces.execution.rows import Rows
from pytest_aces.execution.stamps import Stamps
from pytest_aces.execution.survey import Survey, take_survey, with_imports_of
from pytest_aces.execution.trials import Trials
from pytest_aces.execution.untrusted import find_untrusted, may_have_untrusted
from pytest_aces.execution.workers import LocalWorkers, Workers, processor_count
from pytest_aces.matrix import Column, Matrix
from pytest_aces.pool import Candidate, Pool, Target
from pytest_aces.pool.splice import Spliced
from pytest_aces.pool.target import FOLDER
from pytest_aces.progress import Progress
from pytest_aces.review.answers import answered_inputs
from pytest_aces.settings import Settings


class Executor:
    """A context manager. Entering it runs the user's tests, to find the anchors of ``pools``."""

    survey: Survey
    rows: Rows
    planner: Planner
    trials: Trials
    #: The user's own tests that count as generated.
    untrusted: set[str]

    def __init__(
        self,
        invocation: Invocation,
        settings: Settings,
        pools: Sequence[Pool],
        progress: Progress | None = None,
        outputs: Sequence[Path] = (),
    ) -> None:
        self._invocation, self._settings, self._pools = invocation, settings, pools
        self.root = invocation.root
        self._progress = progress or Progress()
        self._setup = Setup(
            root=str(invocation.root),
            cwd=str(invocation.cwd),
            args=invocation.args,
            sys_path=invocation.sys_path,
            environ=invocation.environ,
            targets=sorted({pool.target.path for pool in pools}),
            memory=settings.memory,
            contain=settings.contain,
            allow_write=settings.allow_write,
            allow_network=settings.allow_network,
            allow_env=settings.allow_env,
        )
        self._stamps = Stamps(self._setup, list(outputs))
        self._caches = Caches(self.root, self._stamps, is_kept=settings.cache)
        self._exits = contextlib.ExitStack()

    def __enter__(self) -> Executor:
        with contextlib.ExitStack() as exits:
            exits.callback(self.save)
            workers = exits.enter_context(contextlib.closing(self._start_workers()))
            self.rows = Rows(workers, self._progress)
            self._progress.stage("finding anchors")
            cache = self._caches.suite
            is_audit = may_have_untrusted(self.root, self._settings)
            trace = self._setup.targets + ["**"] * is_audit
            survey = take_survey(self._invocation, self._settings, trace, self.rows, cache)
            self.untrusted = find_untrusted(self.root, self._settings, survey.report.tests)
            self.survey = with_imports_of(self._pools, survey)
            self._reach = find_reach(self._pools, self.survey, self.rows, cache)
            home = self._settings.home
            self.planner = Planner(
                self.root, self.survey, self._reach, home, self.rows, self._caches
            )
            self.trials = Trials(self.survey, self.planner, self.rows, self._caches)
            cache.save()
            self._progress.stage("running candidates")
            self._exits = exits.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._exits.close()

    @property
    def notes(self) -> list[str]:
        """About the user's tests that are no anchors, but might be if a worker could run them."""
        reaching = {test for reach in self._reach.values() for test in reach.tests}
        causes = {
            test: self.survey.why_it_differs(self.survey.report, test, self.root)
            for test in self.survey.report.cells
            if test not in reaching and not self.survey.agrees(self.survey.report, test)
        }
        return [*self.survey.notes, *grouped(causes, "May reach a target, but could not be run")]

    @property
    def protections(self) -> list[str]:
        return list(self.survey.report.facts.get("protections", ()))

    @property
    def path(self) -> str:
        """``fast``, or ``reference`` and why."""
        if not self._settings.fork:
            return "reference, since fork = false"
        if not self.survey.template.fork:
            return "reference, since your tests behave differently after a fork"
        said = self.survey.report.facts.get("path", "no worker started")
        return "fast" if said == "fast" else f"reference, since {said}"

    def matrix(
        self,
        pool: Pool,
        candidates: Sequence[Candidate],
        test_files: Sequence[str],
        *,
        values: bool = True,
    ) -> Matrix:
        """Run the anchors and ``test_files``, which are relative to the rootdir.

        Asking again with more candidates or files executes only the new cells.
        """
        versions = splice_all(pool, candidates)
        sources = [v.data if isinstance(v, Spliced) else None for v in versions]
        notes: list[str] = []
        blocks = self.planner.blocks(pool, test_files, notes)
        for block in blocks:
            self.planner.fill(block, pool, list(dict.fromkeys(filter(None, sources))))
        matrix = assemble(pool, candidates, versions, blocks, self.untrusted)
        ids = [column.id for column in matrix.columns] if values else []
        asked = answered_inputs(self.root, pool.target.id)
        calls = observe(pool.target, blocks, ids, sources, self.rows, self._may_probe(), asked)
        return dataclasses.replace(matrix, calls=calls, notes=(*notes, *matrix.notes))

    def explain(
        self, pool: Pool, candidate: Candidate, columns: Sequence[Column]
    ) -> dict[str, str]:
        """pytest's own account of each of these tests that fails on the candidate."""
        files = sorted({column.path for column in columns if column.path.startswith(FOLDER)})
        wanted = [column.id for column in columns]
        sources = {pool.target.path: pool.splice(candidate).data}
        texts = {}
        for block in self.planner.blocks(pool, files, []):
            only = [t for t in wanted if block.job.only is None or t in block.job.only]
            job = dataclasses.replace(block.job, sources=sources, only=only, explain=True)
            report = self.rows.once(job, block.cache, block.versions.key if block.versions else "")
            for column in columns:
                cell = report.cell(column.id, column.path)
                if cell and cell.outcome.is_failure:
                    subject = report.subject(column.id, column.path)
                    texts[column.id] = report.extra(subject, "explanation") or cell.detail
        return texts

    def save(self, target: Target | None = None) -> None:
        """Write the caches of one target, or of all, and let go of them."""
        self._caches.save(target)

    def _start_workers(self) -> Workers:
        if self._settings.scheduler:
            from pytest_aces.execution.cluster import ClusterWorkers

            return ClusterWorkers(self._setup, self._settings.scheduler, self._stamps)
        return LocalWorkers(self._setup, self._settings.workers or processor_count())

    def _may_probe(self) -> bool:
        if self._settings.probe is not None:
            return self._settings.probe
        return "writes" in self.protections
