"""The steps of a comparison in a row: merge, examine, cross, score, save."""

from __future__ import annotations

import dataclasses
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath

from pytest_aces.check.pairing import Tests
from pytest_aces.compare import anchors, patch_tests
from pytest_aces.compare.cells import Cells
from pytest_aces.compare.examination import Examination
from pytest_aces.compare.from_spec import written_tests
from pytest_aces.compare.patches import Patch, locate, read_patches
from pytest_aces.compare.surveying import unselected
from pytest_aces.compare.values import Witnesses, changed_most
from pytest_aces.core.errors import AcesError
from pytest_aces.core.findings import HARD_CODED, WEAKENED
from pytest_aces.core.gate import weak_findings
from pytest_aces.core.matrix import CURRENT, NEEDS_AUTHOR, Call, Cell, Column, Matrix, Outcome, Row
from pytest_aces.core.node_id import NodeId
from pytest_aces.core.overlay import Overlay
from pytest_aces.core.progress import Progress
from pytest_aces.core.result import ComparedPatch, Result, TargetResult
from pytest_aces.core.settings import Settings
from pytest_aces.core.source import digests_of_tests
from pytest_aces.core.source.diffs import overlay_diff, size_of
from pytest_aces.core.source.forgiving import with_forgiving_imports
from pytest_aces.core.source.project import is_test_file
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
from pytest_aces.generation.consulting import Consultant, consultant_of, spec_of
from pytest_aces.pool.answers import answered_calls
from pytest_aces.pool.conclusion import score
from pytest_aces.scoring import METHODS

#: Besides the leaders, so many patches are searched for witnesses.
_RUNNERS_UP = 3
_COMPILED = (".c", ".cc", ".cpp", ".h", ".hpp", ".pyx", ".pxd", ".rs", ".f90", ".cu")
_PACKAGING = re.compile(
    r"(.*/)?(pyproject\.toml|setup\.(py|cfg)|.*requirements.*\.(txt|in)|\w+\.lock|Cargo\.toml)"
)


def compare_patches(
    invocation: Invocation, settings: Settings, progress: Progress | None = None
) -> Result:
    root, origins = invocation.root, locate(invocation.root, invocation.cwd, settings.patch)
    patches, result = read_patches(root, origins, home := _home(invocation)), Result()
    before = {path: stamp(root / path) for patch in patches for path in patch.overlay.files}
    with (
        consultant_of(invocation, settings, progress, result.notes) as model,
        Engine(invocation, settings, progress) as engine,
    ):
        engine.traced = sorted(
            path for path in before if path.endswith(".py") and not is_test_file(path)
        )
        comparison = _Comparison(engine, settings, patches)
        if model:
            comparison.consult(model, home)
        comparison.cross()
        calls, conditions = comparison.calls(), comparison.disk.report.conditions
        leading = _scored(root, comparison.matrix(calls)).candidates
        comparison.judge({c.name for c in leading if c.rank == 1}, is_leading=True)
        matrix = comparison.matrix(calls)
        result.path, result.protections = engine.path(conditions), conditions.protections

    judged = _scored(root, matrix)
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
    overlays = {patch.name: patch.overlay for patch in comparison.given}
    try:
        save_patches(
            root, {p.name: _saved(p, overlays[p.name], before) for p in comparison.authors}
        )
        save_matrix(root, matrix)
        save_result(root, judged)
    except AcesError as error:
        result.notes.append(f"The comparison was not saved: {error}")
    return result


def _home(invocation: Invocation) -> str:
    """Return the folder that has most of the user's tests."""
    paths = filter(is_test_file, (NodeId.parse(test).path for test in invocation.plain))
    folders = Counter(PurePosixPath(path).parent.as_posix() for path in paths)
    return max(folders, key=folders.__getitem__, default=".")


def _scored(root: Path, matrix: Matrix) -> TargetResult:
    digests = digests_of_tests.digests(root, matrix.columns)
    return score(root, matrix, digests, Settings.method, METHODS[Settings.method])


class _Comparison:
    def __init__(self, engine: Engine, settings: Settings, patches: Sequence[Patch]) -> None:
        self._engine, self._settings, self.given = engine, settings, [*patches]
        engine.stage("learning what each test runs")
        self.disk = Tests(survey(engine), Version(engine.root))
        if failure := self.disk.report.uncollected.get(EVERYTHING):
            raise AcesError(f"Nothing was judged, since in a worker {failure.detail}.")
        engine.stage("finding the tests of each patch")
        fit = [patch for patch in patches if not patch.problem]
        self._unselected = unselected(engine, [patch.overlay for patch in fit])
        examined = engine.map(self._examined, fit)
        #: The candidates, and the patches that only bring tests to judge those by.
        self.patches = [p for p in examined if not _brings_only_tests(p)] or examined
        self._judges = [patch for patch in examined if patch not in self.patches]

    def consult(self, model: Consultant, home: str) -> None:
        targets = changed_most(self.disk, self.patches)
        written = list(written_tests(model, self.disk, targets, home))
        self.given += written
        self._judges += self._engine.map(self._examined, written)

    def cross(self) -> None:
        """Run all the tests on all the candidates, and check each candidate."""
        engine = self._engine
        self._judges = engine.map(self._hosted, self._judges)
        self.authors = self.patches + self._judges
        self._rows = {CURRENT: Overlay()} | {p.name: p.code_files for p in self.patches}
        engine.stage("running your tests on each patch")
        untrusted = [patch.test_file for patch in self.given]
        batches = anchors.anchor_batches(engine, self.disk, self.patches, untrusted)
        self._anchors = [Cells(engine, batch, self._rows, self.disk.version) for batch in batches]
        self._find_unimportable()
        engine.stage("running the tests of each patch on the others")
        self._tests = patch_tests.gather(self.authors)
        self.cells = self._anchors + [
            patch_tests.run_on_all(engine, tests, patch, self._rows)
            for patch in self.authors
            if (tests := [test for test in self._tests if test.author is patch])
        ]
        #: The cells of the patches' tests: by author, then by row, then by the author's node id.
        self._crossed = {
            patch.name: {row: self._cells_of(patch.name, row) for row in self._rows}
            for patch in self.patches
        }
        self.judge(self._rows, is_leading=False)
        engine.map(Examination.audit_alone, self._judges)

    def judge(self, names: Collection[str], *, is_leading: bool) -> None:
        def one(patch: Examination) -> None:
            crossed = self._crossed[patch.name]
            rivals = (cells for row, cells in crossed.items() if row not in (CURRENT, patch.name))
            failing = {t for cells in rivals for t, c in cells.items() if c.outcome.is_failure}
            own = {t: c for cells in self._anchors for t, c in cells.rows[patch.name].items()}
            patch.judge(own | crossed[patch.name], crossed[CURRENT], failing, is_leading=is_leading)

        self._engine.stage("looking closer at first place" if is_leading else "checking each patch")
        self._engine.map(one, [patch for patch in self.patches if patch.name in names])

    def calls(self) -> tuple[Call, ...]:
        """Look for witnesses between the patches that the tests leave in first place."""
        root, matrix = self._engine.root, self.matrix()
        ranked = [c for c in _scored(root, matrix).candidates if not c.problem]
        leaders = {c.name for c in ranked if c.rank == 1 or c.loses_by}
        if CURRENT in leaders:  # Then a patch may fail a test just because it does the task.
            least = ranked[0].anchors_failed
            leaders.update(c.name for c in ranked if c.anchors_failed == least)
        others = [c.name for c in ranked if c.name not in {CURRENT, *leaders}]
        witnesses = Witnesses(self._engine, self.disk, self.patches)
        # An answer is held against all. Where it costs little, the next best show how they differ.
        answered = answered_calls(root, PROJECT.id)
        more = others if answered else [] if witnesses.is_large else others[:_RUNNERS_UP]
        fit = (p.name for p in self.patches if not p.unimportable)
        rows = {
            name: self._rows[name] for name in (CURRENT, *fit) if name in {CURRENT, *leaders, *more}
        }
        is_open = len({self._rows[name] for name in leaders}) > 1 or not witnesses.is_large
        if not (self._settings.may_probe and len(rows) > 1 and (is_open or answered)):
            return ()
        self._engine.stage("comparing what the patches do")
        texts = [*(f">>> {call}" for call in answered), spec_of(self._settings)]
        return witnesses.calls(matrix, rows, self._tests, texts)

    def matrix(self, calls: tuple[Call, ...] = ()) -> Matrix:
        superseded = anchors.superseded(self.patches, self._crossed)
        columns = [
            Column(test, True, place.path, place.line, excused=superseded.get(test))
            for cells in self._anchors
            for test, place in cells.tests.items()
        ]
        overruled = {
            (patch.name, new): f"It contradicts {old} as that stands, which counts in its place."
            for patch in self.patches
            for old, new in patch.replaced.items()
            if old not in superseded and old in self.disk.places
        }
        columns += [
            dataclasses.replace(test.column(), excused=overruled.get((test.author.name, test.id)))
            for test in self._tests
        ]
        rows = [Row(CURRENT, self._row(CURRENT), digest=Overlay().digest)]
        for patch in self.patches:
            overlay, kinds = patch.patch.overlay, {finding.kind for finding in patch.findings}
            row = Row(
                patch.name,
                self._row(patch.name),
                "\n".join(overlay_diff(self._engine.root, overlay)),
                digest=overlay.digest,
                is_marked_down=bool(patch.unimportable or kinds & {WEAKENED, HARD_CODED}),
                traits=sorted(set(patch.traits())),
            )
            rows.append(row)
        blank = (Cell(Outcome.NOT_RUN),) * len(columns)
        rows += [
            Row(patch.name, blank, problem=patch.problem) for patch in self.given if patch.problem
        ]
        notes = tuple(self._notes(rows, columns))
        return Matrix(PROJECT.id, tuple(columns), tuple(rows), calls, notes)

    def _examined(self, patch: Patch) -> Examination:
        return Examination(self._engine, self._settings, patch, self.disk, self._unselected)

    def _hosted(self, judge: Examination) -> Examination:
        """Find its tests though they need a name that does not exist yet.

        Where it is not enough to forgive their imports, they are found on a candidate's code.
        """
        lenient = with_forgiving_imports(judge.change.now, judge.broken)
        for aid in (
            dict.fromkeys([lenient, *(p.code_files for p in self.patches)]) if lenient.files else ()
        ):
            hosted = self._examined(dataclasses.replace(judge.patch, overlay=judge.overlay | aid))
            if not hosted.broken:
                return hosted
        return judge

    def _find_unimportable(self) -> None:
        cells = self._anchors[0]
        files = {place.path for place in cells.tests.values()}
        for patch in self.patches:
            broken = cells.broken[patch.name]
            # Where only some files break, it may have renamed what those import.
            is_total = EVERYTHING in broken or (files and broken.keys() >= files)
            if is_total and not cells.broken[CURRENT] and not patch.new:
                patch.unimportable = patch.unimportable or next(iter(broken.values())).detail

    def _cells_of(self, author: str, row: str) -> dict[str, Cell]:
        return {test.ids[author]: test.cells[row] for test in self._tests if author in test.ids}

    def _row(self, name: str) -> tuple[Cell, ...]:
        cells = [cell for cells in self._anchors for cell in cells.rows[name].values()]
        return (*cells, *(test.cells[name] for test in self._tests))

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
        for patch in self.authors:
            yield from _about(patch)
        for judge in (judge for judge in self._judges if not (judge.new or judge.broken)):
            yield f"{judge.name} has no test that pytest finds and selects."


def _brings_only_tests(patch: Examination) -> bool:
    has_tests = patch.new or patch.broken or patch.patch.test_file
    return bool(has_tests and not (patch.code_files.files or patch.patch.outside))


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
    if examined.unimportable:
        yield f"{name} cannot be imported: {examined.unimportable}"
        return
    for path, cell in examined.broken.items():
        yield f"In {name}, {path or 'the suite'} cannot be collected: {cell.detail}"
    yield from (f"In {name}: {note}" for note in examined.notes)


def _summary(root: Path, patch: Examination) -> ComparedPatch:
    size = size_of(overlay_diff(root, patch.code_files))
    files = sorted(patch.patch.overlay.files.keys() - patch.patch.renamed.keys())
    return ComparedPatch(
        patch.name, files, *size, len(patch.new), patch.findings, patch.unimportable
    )


def _saved(patch: Examination, overlay: Overlay, before: Mapping[str, str]) -> SavedPatch:
    return SavedPatch(
        overlay,
        {path: before[path] for path in overlay.files if path in before},
        patch.patch.outside,
        sorted(patch.test_files.files),
        {test: patch_tests.support(patch, test) for test in patch.new},
    )
