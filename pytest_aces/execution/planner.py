"""Divide a target's tests into blocks: its anchors, its doctest and its pool's tests."""

from __future__ import annotations

import ast
import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path

from pytest_aces.execution.anchors import Reach, default_home, suite_job
from pytest_aces.execution.blocks import Block
from pytest_aces.execution.cache import Cache, Caches
from pytest_aces.execution.job import Kind
from pytest_aces.execution.rows import Rows
from pytest_aces.execution.survey import Survey
from pytest_aces.execution.versions import TestVersions
from pytest_aces.pool import Pool, Target


@dataclasses.dataclass
class Planner:
    _root: Path
    _survey: Survey
    _reach: dict[Target, Reach]
    _home: str | None
    _rows: Rows
    _caches: Caches

    def home(self, pool: Pool) -> str:
        reach = self._reach.get(pool.target)
        return self._home or (reach.home if reach else default_home(pool))

    def blocks(self, pool: Pool, files: Sequence[str], notes: list[str]) -> list[Block]:
        """Each runs in a process of its own, so a generated test cannot spoil an anchor."""
        return [*self._anchor_blocks(pool, notes), *self.pool_blocks(pool, files)]

    def fill(self, block: Block, pool: Pool, sources: Sequence[bytes]) -> None:
        jobs = [dataclasses.replace(block.job, sources={pool.target.path: s}) for s in sources]
        reports = self._rows.run(jobs, block.cache, block.versions)
        block.reports.update(zip(sources, reports, strict=True))

    def pool_blocks(self, pool: Pool, files: Sequence[str]) -> Iterator[Block]:
        if files:
            job = dataclasses.replace(
                self._survey.template,
                kind=Kind.POOL,
                files=list(files),
                home=self.home(pool),
                target=pool.target.id,
                limits={},
            )
            versions = TestVersions(self._root, list(files))
            yield Block(self._root, job, self._caches.of(pool.target, "pool"), versions)

    def _anchor_blocks(self, pool: Pool, notes: list[str]) -> Iterator[Block]:
        target, cache = pool.target, self._caches.of(pool.target, "anchors")
        doctest = self._doctest_block(pool, cache, notes)
        # With --doctest-modules the user has that same test, but from each candidate's docstring.
        tests = [t for t in self._reach[target].tests if not doctest or t not in doctest.tests()]
        if tests:
            job = dataclasses.replace(suite_job(self._survey, set(tests)), target=target.id)
            known = {test: self._survey.report.tests[test] for test in tests}
            yield self._checked(Block(self._root, job, cache, known=known), pool)
        if doctest:
            yield doctest

    def _checked(self, block: Block, pool: Pool) -> Block:
        """The code on disk must give in a worker what it gave in the plain run."""
        survey, on_disk = self._survey, pool.source.data

        def differing(block: Block) -> list[str]:
            self.fill(block, pool, [on_disk])
            return [t for t in block.tests() if not survey.agrees(block.reports[on_disk], t)]

        # They may rely on what other tests do first, or on the order of imports.
        for remedy in ({"files": None, "only": None}, {"fork": False}):
            if any(survey.agrees(survey.report, test) for test in differing(block)):
                job = dataclasses.replace(block.job, **remedy)
                other = dataclasses.replace(block, job=job, reports={})
                block = min(block, other, key=lambda option: len(differing(option)))
        block.distrusted = {
            test: survey.why_it_differs(block.reports[on_disk], test, self._root)
            for test in differing(block)
        }
        return block

    def _doctest_block(self, pool: Pool, cache: Cache, notes: list[str]) -> Block | None:
        node = pool.source.implementation(pool.target)
        docstring = ast.get_docstring(node, clean=False) or ""
        if ">>>" not in docstring:
            return None
        job = dataclasses.replace(
            self._survey.template,
            kind=Kind.DOCTEST,
            files=[pool.target.path],
            target=pool.target.id,
            docstring=docstring,
            limits={},
        )
        block = Block(self._root, job, cache)
        self.fill(block, pool, [pool.source.data])
        report = block.reports[pool.source.data]
        if failure := report.cell("", pool.target.path):
            notes.append(f"The doctest is no anchor, since it cannot be run: {failure.detail}.")
        line = node.body[0].lineno
        block.known = {test: place._replace(line=line) for test, place in report.tests.items()}
        return block if block.known else None
