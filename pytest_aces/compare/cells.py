"""One version's tests, on the code of every row."""

from __future__ import annotations

from collections.abc import Mapping

from pytest_aces.check.crossing import doctest_of, run_docstring
from pytest_aces.core.matrix import Cell, Outcome
from pytest_aces.core.overlay import Overlay
from pytest_aces.core.source.forgiving import with_forgiving_imports
from pytest_aces.core.source.versions import Version
from pytest_aces.execution.batches import NOT_COLLECTED, Batch, run_batch
from pytest_aces.execution.engine import Engine
from pytest_aces.execution.remedies import explain_unreachable
from pytest_aces.execution.report import Place, Report


class Cells:
    """``version`` is where the tests come from, and ``test_files`` what puts them in place."""

    def __init__(
        self,
        engine: Engine,
        batch: Batch,
        rows: Mapping[str, Overlay],
        version: Version,
        test_files: Overlay | None = None,
    ) -> None:
        self._engine, self._version = engine, version
        overlays = {row: code | (test_files or Overlay()) for row, code in rows.items()}
        done = run_batch(engine, batch, list(dict.fromkeys(overlays.values())))
        self.tests: dict[str, Place] = done.tests
        #: What could not be collected, by row.
        self.broken = {row: done.reports[overlay].broken for row, overlay in overlays.items()}
        self.executed = self.cached = 0

        def row(overlay: Overlay) -> dict[str, Cell]:
            report, cells = done.reports[overlay], done.cells[overlay]
            # An anchor has to pass as it stands.
            if test_files and report.broken:
                lenient = with_forgiving_imports(version, {*test_files.files, *report.uncollected})
                again = run_batch(engine, batch, [overlay | lenient])
                report, cells = again.reports[overlay | lenient], again.cells[overlay | lenient]
            return self._finished(overlay, report, cells)

        found = dict(zip(done.reports, engine.map(row, done.reports), strict=True))
        self.rows = {name: found[overlay] for name, overlay in overlays.items()}
        for overlay, report in done.reports.items():
            ran = sum(cell.outcome is not Outcome.NOT_RUN for cell in found[overlay].values())
            self.executed += ran * report.is_new
            self.cached += ran * (not report.is_new)

    def _finished(self, overlay: Overlay, report: Report, cells: list[Cell]) -> dict[str, Cell]:
        if why := explain_unreachable([report], overlay.files):
            return dict.fromkeys(self.tests, Cell(Outcome.NOT_RUN, why))
        row = dict(zip(self.tests, cells, strict=True))
        theirs = Version(self._engine.root, overlay)
        for test, place in self.tests.items():
            if place.is_docstring and place.parameters:
                doctest = doctest_of(self._version, test)
                if doctest != doctest_of(theirs, test):
                    cell = run_docstring(self._engine, doctest, overlay)
                    row[test] = cell or NOT_COLLECTED
        return row
