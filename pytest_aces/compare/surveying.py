"""Survey a patch: trace only the tests that it touches. The survey on disk has the rest."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Collection, Sequence
from pathlib import PurePosixPath

from pytest_aces.check.change import SETTINGS, pytest_settings
from pytest_aces.check.pairing import Tests
from pytest_aces.core.node_id import NodeId
from pytest_aces.core.overlay import Overlay
from pytest_aces.core.source import project
from pytest_aces.execution.engine import Engine
from pytest_aces.execution.report import EVERYTHING, Observations, Report
from pytest_aces.execution.selection import Selection, Suite

_SKIPPING = re.compile(rb"(?i)skip|xfail|expectedFailure")


def forced_files(engine: Engine, overlay: Overlay) -> list[str]:
    """Return its files of tests that the user's paths, ``-k`` or ``testpaths`` may leave out."""
    return [
        path
        for path, data in overlay.files.items()
        if data and project.is_test_file(path)
        if engine.is_partial or not (engine.root / path).exists()
    ]


def unselected(engine: Engine, overlays: Sequence[Overlay]) -> Report:
    """Collect those files as they are on disk, so that a patch's old tests are not taken as new."""
    forced = {path for overlay in overlays for path in forced_files(engine, overlay)}
    files = sorted(path for path in forced if (engine.root / path).is_file())
    chosen = Selection(Suite(files, is_forced=True), exact=False)
    return engine.collect(chosen, real=True) if files else Report()


class PatchSurvey:
    def __init__(self, engine: Engine, overlay: Overlay, disk: Tests, others: Report) -> None:
        """``engine`` has the overlay applied. ``others`` is what ``unselected`` found."""
        self._overlay, self._version, known = overlay, disk.version, disk.report
        files, forced = self._files(known), sorted(engine.forced)
        extra = {t: p for t, p in others.tests.items() if p.path in forced and t not in known.tests}
        #: The tests on disk, with those that are outside the selection but that the patch edits.
        self.before = dataclasses.replace(known, tests=known.tests | extra)
        places = self.before.tests.items()
        same = self._unchanged([t for t, p in places if files is None or p.path in files])

        traced, usual = Report(), files and [file for file in files if file not in forced]
        if usual != []:
            traced = engine.reach(Selection(Suite(usual), skip=same, exact=False))
        if forced := [file for file in forced if engine.is_partial or file not in traced.files]:
            traced.extend(engine.reach(Selection(Suite(forced), skip=same, exact=False)))
        for test in extra.keys() & same:
            del self.before.tests[test]
            traced.tests.pop(test, None)
        #: The tests of the patch. Those that are ``untraced`` have their cells from the disk.
        self.suite = self._joined(known, traced, files)
        self.untraced = self.suite.cells.keys() - traced.cells.keys()

    def _files(self, disk: Report) -> list[str] | None:
        """Return the files whose tests may differ, or None for all."""
        version, changed = self._version, self._overlay.files
        for path, data in changed.items():
            is_helper = project.is_test_side(path) and not project.is_test_file(path)
            if (is_helper and path not in disk.files) or (
                path in SETTINGS
                and pytest_settings(path, data) != pytest_settings(path, version.read(path))
            ):
                return None
        stems = [PurePosixPath(path).stem.encode() for path in changed if path in disk.files]
        texts = ((file, version.read(file) or b"") for file in disk.files if stems)
        importers = (file for file, text in texts if any(stem in text for stem in stems))
        # pytest passes over any other file, as it does today.
        own = (
            p for p in changed if p in disk.files or project.is_test_file(p) or not version.has(p)
        )
        return sorted({*own, *importers})

    def _unchanged(self, tests: list[str]) -> list[str]:
        """Return the tests that need no new trace. Where the patch may skip from afar, none."""
        disk = Tests(self.before, self._version)
        now = Tests(self.before, self._version | self._overlay)
        may_skip = any(
            len(_SKIPPING.findall(data or b""))
            > len(_SKIPPING.findall(disk.version.read(p) or b""))
            for p, data in self._overlay.files.items()
            if p.endswith(".py") and (project.is_test_side(p) or p in disk.report.files)
        )
        # Those outside the selection are no concern of ours until they are edited.
        tests = [test for test in tests if not (may_skip and test in disk.report.cells)]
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
            if disk.report.seen(test).files.isdisjoint(self._overlay.files)
        ]

    @staticmethod
    def _joined(disk: Report, traced: Report, files: Collection[str] | None) -> Report:
        suite = disk.without(disk.files if files is None else files)
        suite.files = [file for file in disk.files if files is not None and file not in files]
        suite.uncollected |= traced.uncollected
        suite.tests |= traced.tests
        suite.files += traced.files
        order = {file: index for index, file in enumerate(disk.files)}
        places = sorted(suite.tests.items(), key=lambda pair: order.get(pair[1].path, len(order)))
        suite.tests = dict(places)
        untraced = (suite.tests.keys() & disk.cells.keys()) - traced.cells.keys()
        cells = {test: disk.cells[test] for test in untraced} | traced.cells
        suite.cells = {test: cells[test] for test in suite.tests if test in cells}
        suite.observations |= {test: disk.seen(test) for test in untraced}
        suite.observations |= traced.observations
        suite.observations[EVERYTHING] = at_import = Observations()
        at_import.add(disk.seen(EVERYTHING))
        at_import.add(traced.seen(EVERYTHING))
        suite.imported, suite.conditions = disk.imported | traced.imported, disk.conditions
        return suite
