"""A batch is a set of tests that run in one process. Here it gives cells that can be trusted."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from pytest_aces.core.matrix import Cell, Outcome
from pytest_aces.core.node_id import NodeId, match_ids
from pytest_aces.core.overlay import Overlay
from pytest_aces.execution.engine import Engine
from pytest_aces.execution.job import Job
from pytest_aces.execution.remedies import explain_difference, explain_refusal, explain_unreachable
from pytest_aces.execution.report import Place, Report
from pytest_aces.execution.selection import Outside, Selection, Suite

_ESCAPED = (
    "runs the project's own files in a way that a candidate cannot be put into, such as python -I "
    "with an editable install, or an absolute path"
)
NOT_COLLECTED = Cell(Outcome.NOT_RUN, "is not collected with every candidate")


@dataclass
class Batch:
    #: Without an overlay. It may run more than ``tests``, for the state that those leave.
    chosen: Selection
    #: The columns, or None for all that the job collects with any overlay.
    tests: dict[str, Place] | None = None
    #: What the tests give on the code on disk, where that is known.
    expected: dict[str, Outcome] = field(default_factory=dict)
    #: Why no cell of a test can be trusted, as a predicate.
    distrusted: dict[str, str] = field(default_factory=dict)

    def run(self, engine: Engine, overlay: Overlay) -> Report:
        if self.tests == {}:
            return Report()
        return engine.run(Job.of(self.chosen, overlay=overlay))

    def beside(self, tests: Outside) -> Batch:
        """Return a batch of other tests, which share the fixtures that may have needed a copy."""
        return Batch(Job(tests, in_copy=Job.of(self.chosen).in_copy))


@dataclass
class BatchResult:
    batch: Batch
    tests: dict[str, Place]
    reports: dict[Overlay, Report]
    #: In the order of ``tests``.
    cells: dict[Overlay, list[Cell]]


def checked(engine: Engine, batch: Batch, on_disk: Overlay) -> Batch:
    """Make the code on disk give in a worker what it is expected to, or distrust the test."""
    report = batch.run(engine, on_disk)
    differing = _differences(engine, batch, report)
    # They may rely on what other tests do first, or on the order of imports.
    whole = Job.of(batch.chosen, tests=Suite(), only=None)
    # C code may have been refused a write into the project.
    moved = Job.of(batch.chosen, in_copy=True)
    for job in (Job.of(batch.chosen, fresh=True), whole, moved):
        if all(report.refused(test, NodeId.parse(test).path) for test in differing):
            break
        other = dataclasses.replace(batch, chosen=job)
        again = other.run(engine, on_disk)
        if len(left := _differences(engine, other, again)) < len(differing):
            batch, report, differing = other, again, left
    return dataclasses.replace(batch, distrusted=differing)


def run_batch(engine: Engine, batch: Batch, overlays: Sequence[Overlay]) -> BatchResult:
    found = engine.map(lambda overlay: batch.run(engine, overlay), overlays)
    tests = _all_collected(batch, found) if batch.tests is None else batch.tests
    upset_by_copy = (
        _upset_by_copy(engine, batch) if any(r.conditions.in_copy for r in found) else {}
    )

    tolerated = set().union(*(report.tolerated for report in found))

    def doubt(overlay: Overlay, report: Report, test: str, place: Place) -> str | None:
        if any(seen.escaped for seen in report.around(test, place.path)):
            return explain_unreachable([report], overlay.files) or _ESCAPED
        refused = report.refused(test, place.path)
        if refused and not refused.is_certain and refused.subject in tolerated:
            refused = None
        # A stand-in is not why it fails, if it passes with that on any other code.
        others = (other.cells[test].outcome for other in found if test in other.cells)
        if not (refused or Outcome.PASSED in (batch.expected.get(test), *others)):
            refused = report.stand_in(test, place.path)
        return explain_refusal(refused, engine.root)

    def cells(overlay: Overlay, report: Report) -> Iterator[Cell]:
        distrusted = (upset_by_copy if report.conditions.in_copy else {}) | batch.distrusted
        is_clean = not any(
            seen.refused or seen.escaped or seen.stand_ins for seen in report.observations.values()
        )
        for test, place in tests.items():
            why = distrusted.get(test) or (
                None if is_clean else doubt(overlay, report, test, place)
            )
            yield (
                Cell(Outcome.NOT_RUN, why)
                if why
                else report.cell(test, place.path) or NOT_COLLECTED
            )

    reports = dict(zip(overlays, found, strict=True))
    return BatchResult(batch, tests, reports, {o: list(cells(o, r)) for o, r in reports.items()})


def _differences(engine: Engine, batch: Batch, report: Report) -> dict[str, str]:
    return {
        test: explain_difference(report, test, place.path, expected, engine.root)
        for test, place in (batch.tests or report.tests).items()
        if (expected := batch.expected.get(test))
        if test not in report.cells or report.cells[test].outcome is not expected
    }


def _upset_by_copy(engine: Engine, batch: Batch) -> dict[str, str]:
    """Return the tests that the code on disk does not get through in a copy as it does in its
    place.
    """
    if not batch.expected:
        in_place = engine.run(Job.of(batch.chosen))
        outcomes = {t: c.outcome for t, c in in_place.cells.items() if not in_place.seen(t).refused}
        batch = dataclasses.replace(batch, expected=outcomes)
        if in_place.conditions.in_copy:
            return {}
    control = engine.run(Job.of(batch.chosen, in_copy=True))
    return {t: why for t, why in _differences(engine, batch, control).items() if t in control.tests}


def _all_collected(batch: Batch, reports: Sequence[Report]) -> dict[str, Place]:
    """Return all the tests. A file or class that no overlay can collect stands for its own."""
    found: dict[str, Place] = {}
    for report in reports:
        if report.tests.keys() - found.keys():
            report.rename(match_ids(report.tests, found))
            found = {**found, **report.tests}
    classes = (name for report in reports for name in report.uncollected if "::" in name)
    files = batch.chosen.tests.files if isinstance(batch.chosen.tests, Outside) else ()
    for name in dict.fromkeys([*classes, *files]):
        path = NodeId.parse(name).path
        cell = next(filter(None, (report.cell(name, path) for report in reports)), None)
        if cell and not any(test.startswith(f"{name}::") for test in found):
            found[name] = Place(path, cell.line or 1)
    return dict(sorted(found.items(), key=lambda pair: pair[1].path)) if files else found
