"""Check one patch as a change, with the working tree as its base."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Collection, Mapping
from pathlib import PurePosixPath

from pytest_aces.check import scopes
from pytest_aces.check.change import SETTINGS, Change
from pytest_aces.check.changed_code import ChangedCode
from pytest_aces.check.changed_tests import ChangedTests
from pytest_aces.check.pairing import Tests
from pytest_aces.check.steps import examine, look_for_gaps, prepare_trials
from pytest_aces.compare.patches import Patch
from pytest_aces.core.findings import GAP, Finding
from pytest_aces.core.matrix import Cell
from pytest_aces.core.node_id import NodeId
from pytest_aces.core.overlay import LINK
from pytest_aces.core.result import Result
from pytest_aces.core.settings import Settings
from pytest_aces.core.source import project
from pytest_aces.core.target import relative_path
from pytest_aces.execution.engine import Engine
from pytest_aces.execution.report import EVERYTHING, Observations, Report
from pytest_aces.execution.selection import Selection, Suite
from pytest_aces.execution.survey import survey

_SKIPPING = re.compile(rb"(?i)skip|xfail|expectedFailure")


class Examination:
    """Only the tests that the patch touches are traced. The survey on ``disk`` has the rest."""

    def __init__(self, engine: Engine, settings: Settings, patch: Patch, disk: Tests) -> None:
        self.patch, self.name, self._disk = patch, patch.name, disk
        files = [path for path in patch.overlay.files if patch.overlay.modes.get(path) != LINK]
        self.change = change = Change(
            disk.version | patch.overlay,
            files,
            patch.renamed,
            lambda paths: {path: disk.version.read(path) for path in paths},
        )
        self._gap_places = [
            relative_path(p.partition("::")[0], engine.root) for p in settings.mutate
        ]
        self._wants_gaps = bool(settings.mutate) or GAP in settings.failing_kinds
        self.overlay = patch.overlay.only(lambda path: not self._is_unread_prose(path, change))
        self._settings = dataclasses.replace(settings, mutate=[])
        self._engine, self._result = engine.on(self.overlay), Result()

    @property
    def findings(self) -> list[Finding]:
        return self._result.findings

    @property
    def notes(self) -> list[str]:
        return self._result.notes

    def survey(self) -> None:
        change, suite = self.change, self._partial_survey()
        code = ChangedCode(change, change.likely_code)
        self._changed = ChangedTests(self._engine, change, code, suite, self._disk.report)
        self.code, self.tests, self.new = self._changed.code, self._changed.tests, self._changed.new
        #: The patch in two parts. Its tests come with their helpers, data and pytest's settings.
        self.test_files = self.overlay.only(self.change.is_test_side)
        self.code_files = self.overlay.only(lambda path: path not in self.test_files.files)

    def judge(
        self,
        on_itself: Mapping[str, Cell],
        on_current: Mapping[str, Cell],
        failing_elsewhere: Collection[str],
    ) -> None:
        """Check the patch, given the cells of the anchors and of its own tests."""
        engine, settings, changed, suite = (
            self._engine,
            self._settings,
            self._changed,
            self.tests.report,
        )
        suite.cells |= {t: c for t, c in on_itself.items() if t in self._untraced}
        for test in self.new:
            changed.on_old.add(test, on_current.get(test), self.code)
        changed.prove({*changed.on_old.failed, *failing_elsewhere})
        self.audit = changed.audit(self.new)
        self.old = examine(engine, settings, changed, self.audit, self._result).old
        self._result.findings += changed.unproven()
        if self._wants_gaps:
            places = [PurePosixPath(place) for place in self._gap_places or ["."]]
            wanted = [
                scope
                for scope in scopes.changed(self.change.now, self.code, suite)
                if any(map(PurePosixPath(scope.source.name).is_relative_to, places))
            ]
            whole = survey(engine, statements_of=[f for scope in wanted for f in scope.functions])
            trials = prepare_trials(engine, settings, whole, self.tests, self.new)
            look_for_gaps(engine, settings, wanted, self.tests, trials, self._result)
        for finding in self.findings:
            finding.patch = self.name

    def _partial_survey(self) -> Report:
        disk, changed = self._disk.report, self.overlay.files
        bears_on_all = any(
            path not in disk.files and not project.is_test_file(path)
            for path in changed
            if project.is_test_side(path) or path in SETTINGS
        )
        stems = [PurePosixPath(path).stem.encode() for path in changed if path in disk.files]
        texts = ((file, self._disk.version.read(file) or b"") for file in disk.files if stems)
        importers = (file for file, text in texts if any(stem in text for stem in stems))
        files = None if bears_on_all else sorted({*changed, *importers})
        known = [t for t, place in disk.tests.items() if files is None or place.path in files]
        traced = self._engine.reach(
            Selection(Suite(files), skip=self._unchanged(known), exact=False)
        )

        suite = disk.without(disk.files if files is None else files)
        suite.files = [file for file in disk.files if files is not None and file not in files]
        suite.uncollected |= traced.uncollected
        suite.tests |= traced.tests
        suite.files += traced.files
        order = {file: index for index, file in enumerate(disk.files)}
        places = sorted(suite.tests.items(), key=lambda pair: order.get(pair[1].path, len(order)))
        suite.tests = dict(places)
        self._untraced = (suite.tests.keys() & disk.cells.keys()) - traced.cells.keys()
        cells = {test: disk.cells[test] for test in self._untraced} | traced.cells
        suite.cells = {test: cells[test] for test in suite.tests if test in cells}
        suite.observations |= {test: disk.seen(test) for test in self._untraced}
        suite.observations |= traced.observations
        suite.observations[EVERYTHING] = at_import = Observations()
        at_import.add(disk.seen(EVERYTHING))
        at_import.add(traced.seen(EVERYTHING))
        suite.imported, suite.conditions = disk.imported | traced.imported, traced.conditions
        return suite

    def _unchanged(self, tests: list[str]) -> list[str]:
        """Return the tests that need no new trace.

        Where the patch may skip some from afar, none.
        """
        disk, now = self._disk, Tests(self._disk.report, self.change.now)
        if any(
            len(_SKIPPING.findall(data or b""))
            > len(_SKIPPING.findall(disk.version.read(p) or b""))
            for p, data in self.overlay.files.items()
            if p.endswith(".py") and (project.is_test_side(p) or p in disk.report.files)
        ):
            return []
        cases = {NodeId.parse(test).function: test for test in tests}
        same = {
            function
            for function, test in cases.items()
            if now.signature(test, with_table=True) == disk.signature(test, with_table=True)
        }
        return [
            test
            for test in tests
            if NodeId.parse(test).function in same and not disk.places[test].is_docstring
            if disk.report.seen(test).files.isdisjoint(self.overlay.files)
        ]

    def _is_unread_prose(self, path: str, change: Change) -> bool:
        """Tell whether it is prose that no test reads. A changelog should not cost a copy."""
        *folders, name = PurePosixPath(path).parts
        if not name.endswith((".md", ".rst")) or folders[:1] not in ([], ["doc"], ["docs"]):
            return False
        report = self._disk.report
        is_read = any(path in seen.files for seen in report.observations.values())
        has_examples = path in report.files or b">>>" in (change.now.read(path) or b"")
        texts = (change.now.read(file) or b"" for file in change.python_files)
        return not (is_read or has_examples or any(name.encode() in text for text in texts))
