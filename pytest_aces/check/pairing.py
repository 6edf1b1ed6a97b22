"""Pair today's tests with those of the base, by what they are made of.

A test with no equal at the base is new or edited. An old test with no equal that still runs has
been edited, skipped or removed. Names and places do not count, so a moved test is neither.
"""

from __future__ import annotations

import ast
import copy
import functools
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable
from pathlib import PurePosixPath

from pytest_aces.check.change import Change
from pytest_aces.check.reader import Reader
from pytest_aces.check.special_cases import atoms
from pytest_aces.check.strictness.instrumenting import instrumented
from pytest_aces.check.surroundings import changed_surroundings
from pytest_aces.core.digests import digest
from pytest_aces.core.matrix import Outcome
from pytest_aces.core.node_id import NodeId
from pytest_aces.core.overlay import Overlay
from pytest_aces.core.source import names, project
from pytest_aces.core.source.forgiving import with_forgiving_imports
from pytest_aces.core.source.parts_of_tests import is_mark
from pytest_aces.core.source.python_file import Function
from pytest_aces.core.source.versions import Version
from pytest_aces.execution.engine import Engine
from pytest_aces.execution.report import EVERYTHING, Report
from pytest_aces.execution.selection import Selection, Suite
from pytest_aces.execution.survey import expected_outcomes

#: Parameters that hold one of these do not show an edit, so their table has to.
_OPAQUE = re.compile(r"<(lambda|function|large)")


class Tests:
    """One version of the tests."""

    def __init__(self, report: Report, version: Version, change: Change | None = None) -> None:
        self.report, self.places, self.version = report, report.tests, version
        definitions = {test: place.definitions for test, place in report.tests.items()}
        is_test_side = change.is_test_side if change else project.is_test_side
        self.reader = Reader(version, definitions, is_test_side)
        changed = change.tests.files if change else ()
        self._data = {PurePosixPath(path).name: path for path in changed if path[-3:] != ".py"}
        self._form = functools.cache(self._form_of)

    def signature(self, test: str, *, with_table: bool = False) -> Hashable:
        """Return what a test is made of, which is the same for the cases of one function."""
        place = self.places.get(test)
        with_table |= bool(place and _OPAQUE.search(place.parameters))
        if not (parts := self.reader.parts(test, with_marks=with_table)):
            is_doctest = place and place.parameters
            return "" if is_doctest else digest(self.version.read(NodeId.parse(test).path) or b"")
        own, *others = (part.node for part in parts)
        return self._form(own, True, with_table), frozenset(map(self._form, others)) - {""}

    def case(self, test: str) -> Hashable:
        return self.signature(test), self.places[test].parameters

    def holds(self, test: str, values: list[object]) -> bool:
        """Tell whether a test has these values in its code, fixtures, parameters or files."""
        place = self.places[test]
        written = atoms(*(part.node for part in self.reader.parts(test, with_marks=False)))
        data = (self.version.read(path) or b"" for path in self.report.seen(test).files)
        texts = [*(t for t in written if isinstance(t, str)), place.parameters]
        text = "\n".join([*texts, *(content.decode(errors="replace") for content in data)])
        return all(
            value in written
            or isinstance(value, bool | None)
            or any(
                re.search(rf"(?<!\w){re.escape(w)}(?!\w)", text) for w in (str(value), repr(value))
            )
            for value in values
        )

    def _form_of(self, node: ast.stmt, is_own: bool = False, with_marks: bool = True) -> str:
        if isinstance(node, ast.Import | ast.ImportFrom):
            return ""
        if is_own and isinstance(node, Function):
            node = copy.copy(node)
            node.name = ""
            node.decorator_list = [d for d in node.decorator_list if with_marks or not is_mark(d)]
        form = names.behaviour(node)
        files = (path for name, path in self._data.items() if f"{name}'" in form)
        return digest(form.encode() + b"".join(self.version.read(path) or b"" for path in files))


class Pairing:
    def __init__(
        self, engine: Engine, change: Change, suite: Report, before: Report | None = None
    ) -> None:
        """``before`` is a survey of the base, if there is one."""
        self._change = change
        test_files = {place.path for place in suite.tests.values() if place.definitions}
        # Leaving them out of the run is enough, and spares a copy of the project.
        self._added = [p for p in sorted(test_files) if change.tests.files.get(p, b"") is None]
        self.notes: list[str] = []
        #: The old files that import a name which the old code lacks, as a task's tests do.
        self._ahead_of_code: set[str] = set()
        self.now = Tests(suite, change.now, change)
        files = self._files_to_compare(suite)
        if before is None:
            before = self._collect_base(engine, files)
        if files is not None:
            before = before.without(set(before.files) - files)
        self.then = Tests(before, change.base, change)

        expected = expected_outcomes(engine, suite)
        self.running = {test for test in expected if expected[test] is not Outcome.SKIPPED}
        today = [t for t, place in suite.tests.items() if files is None or place.path in files]
        equals = self._equals([test for test in today if not self._reads_changed_data(test)])
        #: For each old test that is as it was, its id now.
        self.equals = {old: new for new, old in equals.items()}
        #: The tests that the change adds or edits.
        self.new = [t for t in today if t not in equals and not self._is_same_in_text(t)]
        #: The old tests that no longer run as they were.
        self.old = [
            test
            for test, place in self.then.places.items()
            if self.equals.get(test) not in self.running and not self._is_broken_now(place.path)
            if test not in before.cells or before.cells[test].outcome is not Outcome.SKIPPED
        ]
        #: The changed files that may bear on any test, and the unedited old tests that they may.
        self.surroundings = changed_surroundings(change)
        self.newly_surrounded = {
            old for old, new in self.equals.items() if self.surroundings and new in self.running
        }
        self._by_function: dict[str, list[str]] = defaultdict(list)
        for test in self.new:
            self._by_function[NodeId.parse(test).function].append(test)

    def old_tests(
        self, tests: Collection[str], *, on_old_code: bool, watched: bool = False
    ) -> Selection:
        """Select old tests as they were. ``watched`` instruments their checks."""
        files = sorted({self.then.places[test].path for test in tests})
        known = [test for test, place in self.then.places.items() if place.path in files]
        only = [test for test in known if test in tests]
        overlay = self._old_files(self._change.undo if on_old_code else self._change.tests)
        overlay |= instrumented(self.then.reader, tests if watched else ())
        if on_old_code:
            overlay |= with_forgiving_imports(self._change.base | overlay, self._ahead_of_code)
        return Selection(Suite(files), overlay, only, known=known, exact=False)

    def id_now(self, old: str) -> str:
        """Return what it would be called today, had only its file been renamed."""
        path = NodeId.parse(old).path
        return self._change.renamed.get(path, path) + old.removeprefix(path)

    def namesakes(self, old: str) -> list[str]:
        """Return the new or edited cases of the old test's function, also in another
        file or class.
        """
        parts = NodeId.parse(self.id_now(old))
        if found := self._by_function.get(parts.function):
            return found
        return [
            test
            for function, tests in self._by_function.items()
            if NodeId.parse(function).names[-1:] == parts.names[-1:]
            if function not in self._old_functions
            for test in tests
        ]

    def predecessor(self, test: str) -> str | None:
        """Return an old case of the same function."""
        return self._old_functions.get(NodeId.parse(test).function)

    @functools.cached_property
    def _old_functions(self) -> dict[str, str]:
        return {NodeId.parse(self.id_now(test)).function: test for test in self.then.places}

    def _files_to_compare(self, suite: Report) -> set[str] | None:
        """Return the files to pair, or None for all, as when a conftest or a setting
        has changed.
        """
        change = self._change
        changed = set(change.tests.files)
        if not all(p in suite.files or self._was_only_tests(p) for p in changed):
            return None
        stems = [PurePosixPath(path).stem.encode() for path in changed]
        importers = (f for f in suite.files if any(s in (change.now.read(f) or b"") for s in stems))
        with_doctests = {place.path for place in suite.tests.values()} & change.code.files.keys()
        return {*changed, *importers, *with_doctests}

    def _was_only_tests(self, path: str) -> bool:
        is_gone = self._change.now.read(path) is None
        return is_gone and PurePosixPath(path).name.startswith("test_") and path.endswith(".py")

    def _collect_base(self, engine: Engine, files: set[str] | None) -> Report:
        old = None if files is None else sorted(f for f in files if self._change.base.read(f))
        if old == []:
            return Report()
        engine.stage("collecting the old tests")
        overlay = self._old_files(self._change.undo)
        chosen = Selection(Suite(old), overlay, skip=self._added, exact=False)
        report = engine.collect(chosen, real=True)
        stems = [f"{PurePosixPath(path).stem}'" for path in self._change.code.files]
        self._ahead_of_code = {
            path
            for path, cell in report.broken.items()
            if "cannot import name" in cell.detail or cell.detail.endswith(tuple(stems))
        }
        if lenient := with_forgiving_imports(self._change.base, self._ahead_of_code).files:
            report = engine.collect(chosen.on(Overlay(lenient)), real=True)
        for path, cell in report.broken.items():
            where = f" in {path}" if path != EVERYTHING else ""
            self.notes.append(
                f"The old tests{where} were not judged, since they cannot be collected on the "
                f"old code: {cell.detail}"
            )
        return report

    def _old_files(self, overlay: Overlay) -> Overlay:
        return overlay.only(lambda path: path not in self._added)

    def _equals(self, today: list[str]) -> dict[str, str]:
        """Map new ids to old ones, one to one."""
        now, then = self.now, self.then
        equals: dict[str, str] = {}

        def pair(new_key: Callable[[str], Hashable], old_key: Callable[[str], Hashable]) -> None:
            waiting, taken = defaultdict(list), set(equals.values())
            for old in (old for old in reversed(then.places) if old not in taken):
                waiting[old_key(old)].append(old)
            for new in (new for new in today if new not in equals):
                if olds := waiting.get(new_key(new)):
                    equals[new] = olds.pop()

        pair(lambda t: (t, now.case(t)), lambda t: (self.id_now(t), then.case(t)))
        pair(now.case, then.case)
        # Parameters such as a uuid differ in each run, though their table does not.
        today = [
            t for t in today if not self._is_data(self.now.report.seen(now.places[t].path).files)
        ]
        today = [test for test in today if now.places[test].definitions]
        pair(
            lambda t: (NodeId.parse(t).function, now.signature(t, with_table=True)),
            lambda t: (NodeId.parse(self.id_now(t)).function, then.signature(t, with_table=True)),
        )
        return equals

    def _reads_changed_data(self, test: str) -> bool:
        seen, place = self.now.report.seen(test), self.now.places[test]
        gone = (p for p in self._change.tests.files if self._change.now.read(p) is None)
        folders = {PurePosixPath(path).parent for path in seen.files if not place.parameters}
        is_short = folders and any(
            PurePosixPath(p).parent in folders for p in gone if p[-3:] != ".py"
        )
        return bool(is_short) or self._is_data(seen.files)

    def _is_data(self, read: Collection[str]) -> bool:
        return any(path in self._change.tests.files and path[-3:] != ".py" for path in read)

    def _is_same_in_text(self, test: str) -> bool:
        """Tell by its text whether a test is unchanged, where the base could not be collected."""
        path = self.now.places[test].path
        old = self._change.origin(path) + test.removeprefix(path)
        failure = self.then.report.cell(old, self._change.origin(path))
        if not (failure and failure.outcome.is_failure):
            return False
        if not self.now.reader.own(test) or path not in self._change.undo.files:
            return path not in self._change.undo.files
        return self.then.signature(old, with_table=True) == self.now.signature(
            test, with_table=True
        )

    def _is_broken_now(self, old_path: str) -> bool:
        """Tell whether the file cannot be collected now, which the user's own run has said too."""
        cell = self.now.report.cell("", self._change.renamed.get(old_path, old_path))
        return bool(cell and cell.outcome.is_failure)
