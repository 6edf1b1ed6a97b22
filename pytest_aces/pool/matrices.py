"""From a pool's candidates and tests to its matrix."""

from __future__ import annotations

import ast
import dataclasses
import itertools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath

from pytest_aces.core.digests import digest
from pytest_aces.core.errors import AcesError
from pytest_aces.core.matrix import Column, Outcome
from pytest_aces.core.overlay import Overlay
from pytest_aces.core.settings import Settings
from pytest_aces.core.source.splice import Spliced
from pytest_aces.core.target import FOLDER
from pytest_aces.execution.anchors import find_anchors
from pytest_aces.execution.batches import Batch
from pytest_aces.execution.doctests import doctest_batch
from pytest_aces.execution.engine import Engine
from pytest_aces.execution.matrices import Execution, execute
from pytest_aces.execution.report import Place
from pytest_aces.execution.selection import Outside, quick_selection
from pytest_aces.execution.values.literals import input_in
from pytest_aces.execution.values.record import Record
from pytest_aces.pool import Candidate, Pool
from pytest_aces.pool.answers import answered_calls
from pytest_aces.witnesses.recording import observe_calls

_MOST_RECORDED = 50


class PoolMatrices:
    """Making one finds the anchors of ``pools``, which runs the user's tests."""

    def __init__(self, engine: Engine, pools: Sequence[Pool], settings: Settings) -> None:
        self._engine, self._home = engine, settings.home
        self.anchors = find_anchors(engine, pools)
        conditions = self.anchors.suite.conditions
        self._may_probe = settings.may_probe
        if not conditions.sets_variables:
            # In case no test of the user's loads the targets' files.
            engine.pace.also_load(name for pool in pools for name in _opening_imports(pool))
        engine.stage("running the candidates")

    def home(self, pool: Pool) -> str:
        """Return the folder with most of its anchors, or else with most of the project's tests."""
        if self._home:
            return self._home
        batch = self.anchors.batches.get(pool.target)
        return home_of(pool, (batch and batch.tests) or {}, self.anchors.suite.tests)

    def run(
        self,
        pool: Pool,
        candidates: Sequence[Candidate],
        files: Sequence[str],
        *,
        values: bool = True,
    ) -> Execution:
        """Run the anchors and the test ``files``, which are relative to the rootdir."""
        spliced = dict(
            zip((c.name for c in candidates), _splice_all(pool, candidates), strict=True)
        )
        rows = {
            name: Overlay({pool.target.path: file.data}) if isinstance(file, Spliced) else file
            for name, file in spliced.items()
        }
        batches, notes = self._batches(pool, files)
        done = execute(self._engine, pool.target.id, rows, batches, must_use=pool.target.path)
        calls = values and observe_calls(
            self._engine,
            pool.target,
            done.results,
            [row if isinstance(row, Overlay) else None for row in rows.values()],
            may_probe=self._may_probe,
            asked=list(filter(None, map(input_in, answered_calls(pool.root, pool.target.id)))),
            docstring=ast.get_docstring(pool.source.implementation(pool.target)) or "",
        )
        writers = {candidate.name: candidate.writer for candidate in candidates}
        described = tuple(
            dataclasses.replace(
                row, code=file.code, digest=digest(file.data), writer=writers[row.name]
            )
            if isinstance(file := spliced[row.name], Spliced)
            else row
            for row in done.matrix.rows
        )
        done.matrix = dataclasses.replace(
            done.matrix, rows=described, calls=calls or (), notes=(*notes, *done.matrix.notes)
        )
        return done

    def recorded_calls(self, pool: Pool) -> list[Record]:
        """Return what the anchors that pass get from the code on disk."""
        batch = self.anchors.batches[pool.target]
        passing = [t for t in batch.tests or () if batch.expected.get(t) is Outcome.PASSED]
        if not passing:
            return []
        chosen = quick_selection(self.anchors.suite, passing[:_MOST_RECORDED])
        report = self._engine.calls(chosen, pool.target, pool.source.data)
        return [record for test in passing for record in report.seen(test).calls]

    def explain(
        self, pool: Pool, candidate: Candidate, columns: Sequence[Column]
    ) -> dict[str, str]:
        """Return pytest's own account of each of these tests that fails on the candidate."""
        files = sorted({column.path for column in columns if column.path.startswith(FOLDER)})
        overlay = Overlay({pool.target.path: pool.splice(candidate).data})
        texts = {}
        for batch in (b for b in self._batches(pool, files)[0] if b.tests != {}):
            report = self._engine.failures(batch.chosen.on(overlay))
            for column in columns:
                cell = report.cell(column.id, column.path)
                if cell and cell.outcome.is_failure:
                    seen = report.seen(report.subject(column.id, column.path))
                    texts[column.id] = seen.explanation or cell.detail
        return texts

    def _batches(self, pool: Pool, files: Sequence[str]) -> tuple[list[Batch], list[str]]:
        """Return batches that each run in a process of their own, so none can spoil an anchor."""
        own = self.anchors.batches[pool.target]
        doctest, notes = doctest_batch(self._engine, pool)
        # With --doctest-modules the user has that same test, but from each candidate's docstring.
        twins = (doctest and doctest.tests) or {}
        tests = {test: place for test, place in (own.tests or {}).items() if test not in twins}
        generated = own.beside(Outside(list(files), self.home(pool))) if files else None
        return list(
            filter(None, [dataclasses.replace(own, tests=tests), doctest, generated])
        ), notes


def home_of(pool: Pool, *choices: Mapping[str, Place]) -> str:
    """Return where most of the first of these sets of tests lie, or else the usual
    place for tests.
    """
    for tests in choices:
        paths = [PurePosixPath(place.path) for place in tests.values()]
        # Doctests lie among the source, away from the fixtures.
        named = [path for path in paths if "test" in path.name and ".." not in path.parts]
        if folders := Counter(path.parent.as_posix() for path in named):
            return folders.most_common(1)[0][0]
    return pool.default_home


def _splice_all(pool: Pool, candidates: Sequence[Candidate]) -> Iterator[Spliced | str]:
    """Yield each candidate's version of the file, or why there is none."""
    done: dict[bytes, Spliced] = {}
    for candidate in candidates:
        try:
            yield done.get(candidate.data) or done.setdefault(
                candidate.data, pool.splice(candidate)
            )
        except AcesError as error:
            yield str(error)


def _opening_imports(pool: Pool) -> Iterator[str]:
    body = pool.source.tree.body[ast.get_docstring(pool.source.tree) is not None :]
    folders = [pool.root / folder for folder in (pool.root / pool.target.path).parents]
    for node in itertools.takewhile(lambda n: isinstance(n, ast.Import | ast.ImportFrom), body):
        if isinstance(node, ast.ImportFrom):
            names = [] if node.level else [node.module or ""]
        else:
            names = [alias.name for alias in getattr(node, "names", ())]
        for name in names:
            top = name.partition(".")[0]
            own = (folder / leaf for folder in folders for leaf in (top, f"{top}.py"))
            if any(path.is_relative_to(pool.root) and path.exists() for path in own):
                # The project's own code may prepare the ground for what is imported next.
                return
            yield name
