"""Check one patch as a change, with the working tree as its base."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import PurePosixPath

from pytest_aces.check import scopes
from pytest_aces.check.change import Change
from pytest_aces.check.changed_code import ChangedCode
from pytest_aces.check.changed_tests import ChangedTests
from pytest_aces.check.old_tests import OldTests
from pytest_aces.check.pairing import Tests
from pytest_aces.check.steps import examine, look_for_gaps, prepare_trials
from pytest_aces.compare.patches import Patch
from pytest_aces.compare.surveying import PatchSurvey, forced_files
from pytest_aces.core.findings import GAP, Finding
from pytest_aces.core.matrix import Cell, Outcome
from pytest_aces.core.overlay import LINK, Overlay
from pytest_aces.core.result import Result
from pytest_aces.core.settings import Settings
from pytest_aces.core.target import relative_path
from pytest_aces.execution.engine import Engine
from pytest_aces.execution.report import EVERYTHING, Report
from pytest_aces.execution.survey import survey


class Examination:
    def __init__(
        self, engine: Engine, settings: Settings, patch: Patch, disk: Tests, unselected: Report
    ) -> None:
        """``disk`` is a survey of the user's tests, and ``unselected`` has those it leaves out."""
        self.patch, self.name, self._disk, self._unselected = patch, patch.name, disk, unselected
        if patch.test_file:  # It may be on disk already.
            self._disk = Tests(disk.report, disk.version | Overlay({patch.test_file: None}))
        base = self._disk.version
        files = [path for path in patch.overlay.files if patch.overlay.modes.get(path) != LINK]
        self.change = change = Change(
            base | patch.overlay,
            files,
            patch.renamed,
            lambda paths: {path: base.read(path) for path in paths},
        )
        self._gap_places = [
            relative_path(p.partition("::")[0], engine.root) for p in settings.mutate
        ]
        self._wants_gaps = bool(settings.mutate) or GAP in settings.failing_kinds
        self.overlay = patch.overlay.only(lambda path: not self._is_unread_prose(path, change))
        self._settings = dataclasses.replace(settings, mutate=[])
        self._engine, self._result = engine.on(self.overlay), Result()
        self.forced = self._engine.forced = frozenset(forced_files(engine, self.overlay))
        #: Why its code cannot be imported, if so.
        self.unimportable: str | None = None
        #: Each old test that it replaces, and by which of its own, if any.
        self.replaced: Mapping[str, str | None] = {}
        self._survey()

    @property
    def findings(self) -> list[Finding]:
        return self._result.findings

    @property
    def notes(self) -> list[str]:
        return self._result.notes

    @property
    def broken(self) -> dict[str, Cell]:
        """Its own files of tests that cannot be collected, or ``EVERYTHING``."""
        found = self.tests.report.broken.items()
        return {p: cell for p, cell in found if p == EVERYTHING or p in self.overlay.files}

    def traits(self) -> Iterator[str]:
        """Yield what its code is made of, without layout, comments, docstrings and tests."""
        yield from (*self.code_files.files, *self.code.functions)
        for path, numbers in self.code.lines.items():
            lines = self.change.now.text(path).splitlines()
            for line in (lines[number - 1].partition("  #")[0] for number in numbers):
                yield from ("".join(line.split()), *re.findall(r"\b[^\W\d]\w*", line))

    def audit_alone(self) -> None:
        """Repeat its tests. That is all the check that a patch of tests alone gets."""
        self._changed.proven, self._changed.most_looked_at = set(self.new), 0
        self.audit = self._changed.audit(self.new)

    def judge(
        self,
        on_itself: Mapping[str, Cell],
        on_current: Mapping[str, Cell],
        failing_elsewhere: Collection[str],
        *,
        is_leading: bool,
    ) -> None:
        """Check the patch, given the cells of the anchors and of its own tests.

        What costs much and cannot change a rank is looked for only if it ``is_leading``.
        """
        engine, settings, changed = self._engine, self._settings, self._changed
        if self.unimportable or EVERYTHING in self.broken:
            self.audit_alone()
            return
        suite, self._result = self.tests.report, Result()
        suite.cells |= {t: c for t, c in on_itself.items() if t in self._untraced}
        for test in self.new:
            changed.on_old.add(test, on_current.get(test), self.code)
        changed.prove({*changed.on_old.failed, *failing_elsewhere})
        passing = (t for t, cell in suite.cells.items() if cell.outcome is Outcome.PASSED)
        unproven = set(self.new).intersection(passing) - changed.proven
        is_narrow = engine.traced is not None
        changed.most_looked_at = self._most_looked_at * is_leading
        if is_narrow or not is_leading:
            changed.proven |= unproven
        if not (is_narrow and is_leading and unproven):
            self.audit = changed.audit(self.new)
        # To say that a test checks nothing, or less than it did, takes all that it runs.
        if is_narrow and (
            (is_leading and unproven) or any(OldTests(engine, changed, self.audit).doubtful())
        ):
            engine.traced = None
            self._survey()
            self.judge(on_itself, on_current, failing_elsewhere, is_leading=is_leading)
            return
        self.replaced = examine(engine, settings, changed, self.audit, self._result).old.replaced
        self._result.findings += changed.unproven()
        if self._wants_gaps:
            self._look_for_gaps()
        for finding in self.findings:
            finding.patch = self.name

    def _survey(self) -> None:
        change = self.change
        found = PatchSurvey(self._engine, self.overlay, self._disk, self._unselected)
        code, self._untraced = ChangedCode(change, change.likely_code), found.untraced
        self._changed = ChangedTests(self._engine, change, code, found.suite, found.before)
        self.code, self.tests, self.new = self._changed.code, self._changed.tests, self._changed.new
        self._most_looked_at = self._changed.most_looked_at
        #: The patch in two parts. Its tests come with their helpers, data and pytest's settings.
        self.test_files = self.overlay.only(change.is_test_side)
        self.code_files = self.overlay.only(lambda path: path not in self.test_files.files)
        for path in (p for p in self.code_files.files if change.now.has(p)):
            if change.base.source(path) and not change.now.source(path):
                self.unimportable = change.now.problems.get(path)

    def _look_for_gaps(self) -> None:
        engine, settings = self._engine, self._settings
        places = [PurePosixPath(place) for place in self._gap_places or ["."]]
        wanted = [
            scope
            for scope in scopes.changed(self.change.now, self.code, self.tests.report)
            if any(map(PurePosixPath(scope.source.name).is_relative_to, places))
        ]
        whole = survey(engine, statements_of=[f for scope in wanted for f in scope.functions])
        trials = prepare_trials(engine, settings, whole, self.tests, self.new)
        look_for_gaps(engine, settings, wanted, self.tests, trials, self._result)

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
