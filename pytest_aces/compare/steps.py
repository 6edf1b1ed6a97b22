"""The steps of a comparison in a row: merge, examine, cross, score, save."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from pytest_aces.check.pairing import Tests
from pytest_aces.compare import anchors, patch_tests, values
from pytest_aces.compare.cells import Cells
from pytest_aces.compare.examination import Examination
from pytest_aces.compare.patches import Patch, locate, read_patches
from pytest_aces.core.errors import AcesError
from pytest_aces.core.findings import HARD_CODED, WEAKENED
from pytest_aces.core.gate import weak_findings
from pytest_aces.core.matrix import CURRENT, NEEDS_AUTHOR, Cell, Column, Matrix, Outcome, Row
from pytest_aces.core.overlay import Overlay
from pytest_aces.core.progress import Progress
from pytest_aces.core.result import ComparedPatch, Result
from pytest_aces.core.settings import Settings
from pytest_aces.core.source import digests_of_tests
from pytest_aces.core.source.diffs import overlay_diff, size_of
from pytest_aces.core.source.versions import Version
from pytest_aces.core.storage.matrices import save_matrix
from pytest_aces.core.storage.patches import SavedPatch, save_patches, stamp
from pytest_aces.core.storage.results import save_result
from pytest_aces.core.target import PROJECT
from pytest_aces.core.wording import some
from pytest_aces.execution.anchors import uncollected_notes
from pytest_aces.execution.engine import Engine
from pytest_aces.execution.invocation import Invocation
from pytest_aces.execution.remedies import grouped
from pytest_aces.execution.report import EVERYTHING
from pytest_aces.execution.survey import survey
from pytest_aces.pool.answers import answered_calls
from pytest_aces.pool.conclusion import score
from pytest_aces.scoring import METHODS

_COMPILED = (".c", ".cc", ".cpp", ".h", ".hpp", ".pyx", ".pxd", ".rs", ".f90", ".cu")
_PACKAGING = re.compile(
    r"(.*/)?(pyproject\.toml|setup\.(py|cfg)|.*requirements.*\.(txt|in)|\w+\.lock|Cargo\.toml)"
)


def compare_patches(
    invocation: Invocation, settings: Settings, progress: Progress | None = None
) -> Result:
    root = invocation.root
    patches = read_patches(root, locate(root, invocation.cwd, settings.patch))
    before = {path: stamp(root / path) for patch in patches for path in patch.overlay.files}
    with Engine(invocation, settings, progress) as engine:
        comparison = _Comparison(engine, settings, patches)
        matrix, conditions = comparison.matrix(), comparison.disk.report.conditions
        result = Result(path=engine.path(conditions), protections=conditions.protections)

    digests = digests_of_tests.digests(root, matrix.columns)
    judged = score(root, matrix, digests, Settings.method, METHODS[Settings.method])
    judged.patches = [_summary(root, patch) for patch in comparison.patches]
    judged.executed = sum(cells.executed for cells in comparison.cells)
    judged.cached = sum(cells.cached for cells in comparison.cells)
    result.targets, result.matrices = [judged], {matrix.target: matrix}
    result.findings = [finding for patch in judged.patches for finding in patch.findings]
    result.findings += weak_findings(result)
    if not comparison.patches:
        result.problems.append("No patch could be judged.")
    if settings.method != Settings.method:
        result.notes.append(
            f"Patches have a method of their own, so {settings.method} was not used."
        )
    try:
        save_patches(root, {patch.name: _saved(patch, before) for patch in comparison.patches})
        save_matrix(root, matrix)
        save_result(root, judged)
    except AcesError as error:
        result.notes.append(f"The comparison was not saved: {error}")
    return result


class _Comparison:
    def __init__(self, engine: Engine, settings: Settings, patches: Sequence[Patch]) -> None:
        self._engine, self._settings, self._all = engine, settings, patches
        engine.stage("learning what each test runs")
        self.disk = Tests(survey(engine), Version(engine.root))
        if failure := self.disk.report.uncollected.get(EVERYTHING):
            raise AcesError(f"Nothing was judged, since in a worker {failure.detail}.")
        engine.stage("finding the tests of each patch")
        fit = (patch for patch in patches if not patch.problem)
        self.patches = [Examination(engine, settings, patch, self.disk) for patch in fit]
        engine.map(Examination.survey, self.patches)
        self._rows = {CURRENT: Overlay()} | {p.name: p.code_files for p in self.patches}

        engine.stage("running your tests on each patch")
        batches = anchors.anchor_batches(engine, self.disk, self.patches)
        self._anchors = [Cells(engine, batch, self._rows, self.disk.version) for batch in batches]
        engine.stage("running the tests of each patch on the others")
        self._tests = patch_tests.gather(self.patches)
        self.cells = self._anchors + [
            patch_tests.run_on_all(engine, tests, patch, self._rows)
            for patch in self.patches
            if (tests := [test for test in self._tests if test.author is patch])
        ]
        #: The cells of the patches' tests: by author, then by row, then by the author's node id.
        self._crossed = {
            patch.name: {row: self._cells_of(patch.name, row) for row in self._rows}
            for patch in self.patches
        }
        engine.stage("checking each patch")
        engine.map(self._judge, self.patches)

    def matrix(self) -> Matrix:
        superseded = anchors.superseded(self.patches, self._crossed)
        columns = [
            Column(test, True, place.path, place.line, excused=superseded.get(test))
            for cells in self._anchors
            for test, place in cells.tests.items()
        ]
        origins = [(None, c.id) for c in columns] + [(t.author.name, t.id) for t in self._tests]
        overruled = {
            (patch.name, new): f"It contradicts {old} as that stands, which counts in its place."
            for patch in self.patches
            for old, new in patch.old.replaced.items()
            if old not in superseded
        }
        columns += [
            dataclasses.replace(test.column(), excused=overruled.get((test.author.name, test.id)))
            for test in self._tests
        ]
        rows = [self._row(CURRENT, Overlay(), is_marked_down=False)]
        for patch in self.patches:
            is_marked_down = any(f.kind in (WEAKENED, HARD_CODED) for f in patch.findings)
            rows.append(self._row(patch.name, patch.patch.overlay, is_marked_down=is_marked_down))
        blank = (Cell(Outcome.NOT_RUN),) * len(columns)
        rows += [
            Row(patch.name, blank, problem=patch.problem) for patch in self._all if patch.problem
        ]

        matrix = Matrix(
            PROJECT.id, tuple(columns), tuple(rows), notes=tuple(self._notes(rows, columns))
        )
        if not self._settings.may_probe:
            return matrix
        self._engine.stage("comparing what the patches return")
        overlays = {row.name: self._rows.get(row.name) for row in rows}
        answered = answered_calls(self._engine.root, PROJECT.id)
        calls = values.observe(self._engine, self.patches, overlays, origins, answered)
        return dataclasses.replace(matrix, calls=calls)

    def _cells_of(self, author: str, row: str) -> dict[str, Cell]:
        return {test.ids[author]: test.cells[row] for test in self._tests if author in test.ids}

    def _judge(self, patch: Examination) -> None:
        crossed = self._crossed[patch.name]
        rivals = (cells for row, cells in crossed.items() if row not in (CURRENT, patch.name))
        failing = {t for cells in rivals for t, cell in cells.items() if cell.outcome.is_failure}
        own = {t: cell for cells in self._anchors for t, cell in cells.rows[patch.name].items()}
        patch.judge(own | crossed[patch.name], crossed[CURRENT], failing)

    def _row(self, name: str, overlay: Overlay, *, is_marked_down: bool) -> Row:
        cells = [cell for cells in self._anchors for cell in cells.rows[name].values()]
        cells += [test.cells[name] for test in self._tests]
        code = "\n".join(overlay_diff(self._engine.root, overlay))
        return Row(name, tuple(cells), code, digest=overlay.digest, is_marked_down=is_marked_down)

    def _notes(self, rows: Sequence[Row], columns: Sequence[Column]) -> Iterator[str]:
        causes = {
            column.id: cell.detail
            for row in rows
            for column, cell in zip(columns, row.cells, strict=True)
            if cell.outcome is Outcome.NOT_RUN and cell.detail
            if not cell.detail.startswith(NEEDS_AUTHOR)
        }
        yield from grouped(causes, "Not run")
        known = {place.path for cells in self._anchors for place in cells.tests.values()}
        yield from uncollected_notes(self.disk.report.without(known), self._engine.root)
        for patch in self.patches:
            yield from _about(patch)


def _about(examined: Examination) -> Iterator[str]:
    name, patch = examined.name, examined.patch
    if not (patch.overlay.files or patch.outside):
        advice = " To compare rivals, run this on the branch that they started from."
        yield f"{name} changes nothing, since the working tree has all of it.{advice}"
    if patch.outside:
        yield f"{name} also changes what lies outside the project, unjudged: {some(patch.outside)}."
    if built := [
        p for p in patch.overlay.files if p.endswith(_COMPILED) or _PACKAGING.fullmatch(p)
    ]:
        yield f"{name} changes {some(built)}, but was judged with what is built and installed now."
    for path, cell in examined.tests.report.broken.items():
        if path == EVERYTHING or path in patch.overlay.files:
            yield f"In {name}, {path or 'the suite'} cannot be collected: {cell.detail}"
    yield from (f"In {name}: {note}" for note in examined.notes)


def _summary(root: Path, patch: Examination) -> ComparedPatch:
    size = size_of(overlay_diff(root, patch.code_files))
    files = sorted(patch.patch.overlay.files.keys() - patch.patch.renamed.keys())
    return ComparedPatch(patch.name, files, *size, len(patch.new), patch.findings)


def _saved(patch: Examination, before: Mapping[str, str]) -> SavedPatch:
    return SavedPatch(
        patch.patch.overlay,
        {path: before[path] for path in patch.patch.overlay.files},
        patch.patch.outside,
        sorted(patch.test_files.files),
        {test: patch_tests.support(patch, test) for test in patch.new},
    )
