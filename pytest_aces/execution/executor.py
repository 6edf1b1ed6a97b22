"""From pools to matrices."""

from __future__ import annotations

import ast
import contextlib
import dataclasses
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from pytest_aces.errors import AcesError
from pytest_aces.execution.anchors import Reach, default_home, find_reach, suite_job
from pytest_aces.execution.blocks import Block
from pytest_aces.execution.cache import Cache
from pytest_aces.execution.invocation import Invocation
from pytest_aces.execution.job import Collected, Kind, Report, Setup
from pytest_aces.execution.observe import observe
from pytest_aces.execution.refusals import explain_refusal
from pytest_aces.execution.rows import Rows
from pytest_aces.execution.stamps import Stamps
from pytest_aces.execution.survey import Survey, take_survey, with_imports_of
from pytest_aces.execution.untrusted import find_untrusted, may_have_untrusted
from pytest_aces.execution.versions import TestVersions
from pytest_aces.execution.workers import LocalWorkers, Workers, processor_count
from pytest_aces.matrix import Cell, Column, Matrix, Outcome, Row
from pytest_aces.pool import Candidate, Pool, Target, store
from pytest_aces.pool.source import digest
from pytest_aces.pool.splice import Spliced
from pytest_aces.pool.target import FOLDER
from pytest_aces.progress import Progress
from pytest_aces.review.answers import answered_inputs
from pytest_aces.settings import Settings

_SUITE = Target("", "suite")


class Executor:
    """A context manager. Entering it runs the user's tests, to find the anchors of ``pools``."""

    survey: Survey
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
        self._caches: dict[tuple[Target, str], Cache] = {}
        self._exits = contextlib.ExitStack()
        self.reach: dict[Target, Reach] = {}

    def __enter__(self) -> Executor:
        with contextlib.ExitStack() as exits:
            exits.callback(self.save)
            workers = exits.enter_context(contextlib.closing(self._start_workers()))
            self.rows = Rows(workers, self._progress)
            self._progress.stage("finding anchors")
            cache = self._cache(_SUITE, "survey")
            is_audit = may_have_untrusted(self.root, self._settings)
            trace = self._setup.targets + ["**"] * is_audit
            survey = take_survey(self._invocation, self._settings, trace, self.rows, cache)
            self.untrusted = find_untrusted(self.root, self._settings, survey.report.tests)
            self.survey = with_imports_of(self._pools, survey)
            self.reach = find_reach(self._pools, self.survey, self.rows, cache)
            cache.save()
            self._progress.stage("running candidates")
            self._exits = exits.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._exits.close()

    @property
    def notes(self) -> list[str]:
        """About the user's tests that are no anchors, but might be if a worker could run them."""
        reaching = {test for reach in self.reach.values() for test in reach.tests}
        causes = {
            test: self._why_it_differs(self.survey.report, test)
            for test in self.survey.report.cells
            if test not in reaching and not self.survey.agrees(self.survey.report, test)
        }
        return [*self.survey.notes, *_grouped(causes, "May reach a target, but could not be run")]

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

    def home(self, pool: Pool) -> str:
        reach = self.reach.get(pool.target)
        return self._settings.home or (reach.home if reach else default_home(pool))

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
        spliced = {
            data: _try_splice(pool, c) for data, c in {c.data: c for c in candidates}.items()
        }
        versions = [
            # Each broken file gets a message with its own name.
            found if isinstance(found := spliced[c.data], Spliced) else _try_splice(pool, c)
            for c in candidates
        ]
        sources = [v.data if isinstance(v, Spliced) else None for v in versions]
        distinct = list(dict.fromkeys(source for source in sources if source is not None))
        notes: list[str] = []
        blocks = [*self._anchor_blocks(pool, notes), *self._pool_blocks(pool, test_files)]
        for block in blocks:
            self._fill(block, pool, distinct)

        tests = [block.tests() for block in blocks]
        columns = tuple(
            Column(test, block.job.kind is not Kind.POOL and test not in self.untrusted, *place[:2])
            for block, places in zip(blocks, tests, strict=True)
            for test, place in places.items()
        )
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
        notes += _grouped(causes, "Not run")
        ids = [column.id for column in columns] if values else []
        asked = answered_inputs(self.root, pool.target.id)
        calls = observe(pool.target, blocks, ids, sources, self.rows, self._may_probe(), asked)
        return Matrix(pool.target.id, columns, rows, calls, tuple(notes))

    def explain(
        self, pool: Pool, candidate: Candidate, columns: Sequence[Column]
    ) -> dict[str, str]:
        """pytest's own account of each of these tests that fails on the candidate."""
        files = sorted({column.path for column in columns if column.path.startswith(FOLDER)})
        wanted = [column.id for column in columns]
        sources = {pool.target.path: pool.splice(candidate).data}
        texts = {}
        for block in [*self._anchor_blocks(pool, []), *self._pool_blocks(pool, files)]:
            only = [t for t in wanted if block.job.only is None or t in block.job.only]
            job = dataclasses.replace(block.job, sources=sources, only=only, explain=True)
            report = self.rows.once(job, block.cache, block.versions.key if block.versions else "")
            for column in columns:
                subject = column.id if column.id in report.cells else column.path
                cell = report.cells.get(subject) or report.uncollected.get(subject)
                if cell and cell.outcome.is_failure:
                    texts[column.id] = report.extra(subject, "explanation") or cell.detail
        return texts

    def whole_suite(self, pool: Pool, source: bytes) -> Report:
        """All of the user's tests, with this in place of the target's file."""
        job = dataclasses.replace(self.survey.template, sources={pool.target.path: source})
        return self.rows.once(job, self._cache(_SUITE, "survey"))

    def run_own_tests(self, sources: dict[str, bytes], tests: list[str]) -> Report:
        """Some of the user's tests, on code that is wrong on purpose and may well hang."""
        cells = self.survey.report.cells
        job = _hurried(suite_job(self.survey, set(tests)), {t: cells[t].seconds for t in tests})
        job = dataclasses.replace(job, sources=sources)
        return self.rows.once(job, self._cache(_SUITE, "survey"))

    def run_pool_tests(
        self,
        pool: Pool,
        files: list[str],
        sources: dict[str, bytes],
        seconds: dict[str, float],
        seed: int = 0,
    ) -> Report:
        """The same for a pool's tests. ``seconds`` names them, with what each usually takes."""
        (block,) = self._pool_blocks(pool, files)
        assert block.versions
        job = dataclasses.replace(block.job, sources=sources, only=list(seconds), seed=seed)
        return self.rows.once(_hurried(job, seconds), block.cache, block.versions.key)

    def repeat(self, seed: int) -> Report:
        """The user's untrusted tests again, after whatever the survey ran before them."""
        tests = list(self.survey.report.tests)
        last = max(index for index, test in enumerate(tests) if test in self.untrusted)
        files = {self.survey.report.tests[test].path for test in self.untrusted}
        wanted = {t for t in tests[: last + 1] if self.survey.report.tests[t].path in files}
        # Only a fresh interpreter orders its sets differently.
        job = suite_job(self.survey, wanted)
        job = dataclasses.replace(job, seed=seed, fork=job.fork and seed > 1)
        return self.rows.once(job, self._cache(_SUITE, "survey"))

    def save(self, target: Target | None = None) -> None:
        """Write the caches of one target, or of all, and let go of them."""
        for key in [key for key in self._caches if target in (None, key[0])]:
            if cache := self._caches.pop(key, None):
                cache.save()

    def _start_workers(self) -> Workers:
        if self._settings.scheduler:
            from pytest_aces.execution.cluster import ClusterWorkers

            return ClusterWorkers(self._setup, self._settings.scheduler, self._stamps)
        return LocalWorkers(self._setup, self._settings.workers or processor_count())

    def _cache(self, target: Target, name: str) -> Cache:
        if (target, name) not in self._caches:
            path = store.state_path(self.root, f"cache/{name}", target)
            cache = Cache(self.root, path if self._settings.cache else None, self._stamps)
            self._caches[target, name] = cache
        return self._caches[target, name]

    def _may_probe(self) -> bool:
        if self._settings.probe is not None:
            return self._settings.probe
        return "writes" in self.protections

    def _fill(self, block: Block, pool: Pool, sources: Sequence[bytes]) -> None:
        jobs = [dataclasses.replace(block.job, sources={pool.target.path: s}) for s in sources]
        reports = self.rows.run(jobs, block.cache, block.versions)
        block.reports.update(zip(sources, reports, strict=True))

    def _pool_blocks(self, pool: Pool, files: Sequence[str]) -> Iterator[Block]:
        if files:
            job = dataclasses.replace(
                self.survey.template,
                kind=Kind.POOL,
                files=list(files),
                home=self.home(pool),
                target=pool.target.id,
                limits={},
            )
            versions = TestVersions(self.root, list(files))
            yield Block(self.root, job, self._cache(pool.target, "pool"), versions)

    def _anchor_blocks(self, pool: Pool, notes: list[str]) -> Iterator[Block]:
        target, cache = pool.target, self._cache(pool.target, "anchors")
        doctest = self._doctest_block(pool, cache, notes)
        # With --doctest-modules the user has that same test, but from each candidate's docstring.
        tests = [t for t in self.reach[target].tests if not doctest or t not in doctest.tests()]
        if tests:
            job = dataclasses.replace(suite_job(self.survey, set(tests)), target=target.id)
            known = {test: self.survey.report.tests[test] for test in tests}
            yield self._checked(Block(self.root, job, cache, known=known), pool)
        if doctest:
            yield doctest

    def _checked(self, block: Block, pool: Pool) -> Block:
        """The code on disk must give in a worker what it gave in the plain run."""
        survey, on_disk = self.survey, pool.source.data

        def differing(block: Block) -> list[str]:
            self._fill(block, pool, [on_disk])
            return [t for t in block.tests() if not survey.agrees(block.reports[on_disk], t)]

        # They may rely on what other tests do first, or on the order of imports.
        for remedy in ({"files": None, "only": None}, {"fork": False}):
            if any(survey.agrees(survey.report, test) for test in differing(block)):
                job = dataclasses.replace(block.job, **remedy)
                other = dataclasses.replace(block, job=job, reports={})
                block = min(block, other, key=lambda option: len(differing(option)))
        block.distrusted = {
            test: self._why_it_differs(block.reports[on_disk], test) for test in differing(block)
        }
        return block

    def _why_it_differs(self, report: Report, test: str) -> str:
        if refusal := explain_refusal(report, test, self.root):
            return refusal
        path = self.survey.report.tests[test].path
        cell = report.cells.get(test) or report.why_uncollected(path) or Cell(Outcome.NOT_RUN)
        detail = f" ({cell.detail})" if cell.detail else ""
        return (
            f"gives {self.survey.expected[test]} in your run but {cell.outcome} in a "
            f"worker{detail}; if it is not flaky, try a longer timeout or contain = false"
        )

    def _doctest_block(self, pool: Pool, cache: Cache, notes: list[str]) -> Block | None:
        node = pool.source.implementation(pool.target)
        docstring = ast.get_docstring(node, clean=False) or ""
        if ">>>" not in docstring:
            return None
        job = dataclasses.replace(
            self.survey.template,
            kind=Kind.DOCTEST,
            files=[pool.target.path],
            target=pool.target.id,
            docstring=docstring,
            limits={},
        )
        block = Block(self.root, job, cache)
        self._fill(block, pool, [pool.source.data])
        report = block.reports[pool.source.data]
        if failure := report.why_uncollected(pool.target.path):
            notes.append(f"The doctest is no anchor, since it cannot be run: {failure.detail}.")
        line = node.body[0].lineno
        block.known = {test: place._replace(line=line) for test, place in report.tests.items()}
        return block if block.known else None


def _hurried(job: Job, usual: dict[str, float]) -> Job:
    limits = {test: 0.5 + 20 * seconds for test, seconds in usual.items()}
    return dataclasses.replace(job, limits=limits)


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


def _grouped(causes: dict[str, str], heading: str) -> list[str]:
    """One sentence for each cause, naming the first test that it holds for."""
    tests = defaultdict(list)
    for test, cause in causes.items():
        tests[cause].append(test)
    return [
        f"{heading}: {first} {cause}." + (f" So do {len(rest)} more." if rest else "")
        for cause, (first, *rest) in tests.items()
    ]
