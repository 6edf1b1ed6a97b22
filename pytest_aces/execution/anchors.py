"""Which of the user's tests depend on a target, and which others they cannot do without.

The suite runs once with a tripwire in each target. That raises, so nothing is ever cached, and a
test notices even if it gets the result through a cache, a fixture, an import or a subprocess.
Only the tests that notice then run on the code on disk.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from pytest_aces.core.findings import Omission
from pytest_aces.core.matrix import Outcome
from pytest_aces.core.node_id import NodeId
from pytest_aces.core.overlay import Overlay
from pytest_aces.core.source.parts_of_tests import TestParts
from pytest_aces.core.source.target_file import TargetFile
from pytest_aces.core.source.versions import Version
from pytest_aces.core.target import Target
from pytest_aces.execution.batches import Batch, checked
from pytest_aces.execution.engine import Engine
from pytest_aces.execution.job import Job
from pytest_aces.execution.remedies import explain_refusal, explain_unreachable, grouped
from pytest_aces.execution.report import EVERYTHING, Report
from pytest_aces.execution.selection import exact_selection
from pytest_aces.execution.survey import BEHAVES_DIFFERENTLY, expected_outcomes, survey
from pytest_aces.execution.tripwires import with_tripwires


@dataclass
class Anchors:
    #: All of the user's tests, with what each did on the code on disk where that is known.
    suite: Report
    #: For each target, the tests that depend on it.
    batches: dict[Target, Batch]
    #: About the tests that might depend on one, but cannot be run in a worker.
    notes: list[str]


def find_anchors(engine: Engine, files: Sequence[TargetFile]) -> Anchors:
    engine.stage("finding the tests that reach the targets")
    raised = survey(engine, [(file.source, file.target) for file in files])
    suite = _on_current(engine, raised)
    expected = expected_outcomes(engine, suite)
    noticing = _noticing(raised, suite, suite.tests)
    # They may be upset by the tracing, or be kept from getting as far as a target.
    unclear = {t for t, cell in suite.cells.items() if cell.outcome is not expected[t]} - noticing
    texts = TestParts(Version(engine.root))

    def batch(pair: tuple[TargetFile, set[str]]) -> Batch:
        file, tests = pair
        tests = _with_dependents(suite, tests, texts) | unclear
        places = {test: place for test, place in suite.tests.items() if test in tests}
        on_disk = Overlay({file.target.path: file.source.data})
        return checked(engine, Batch(exact_selection(suite, tests), places, expected), on_disk)

    shares = _share_out(engine, suite, files, noticing)
    batches = dict(zip((file.target for file, _ in shares), engine.map(batch, shares), strict=True))
    causes = {}
    for found in batches.values():
        if Job.of(found.chosen).fresh:
            engine.why_fresh = BEHAVES_DIFFERENTLY
        for test in [test for test in found.distrusted if test in unclear]:
            causes[test] = found.distrusted.pop(test)
            del (found.tests or {})[test]
    notes = grouped(causes, "May reach a target, but could not be run")
    for file in (file for file in files if not batches[file.target].tests):
        if why := explain_unreachable([raised], [file.target.path]):
            notes.append(f"No test reaches {file.target}. Your suite {why}.")
    return Anchors(suite, batches, uncollected_notes(suite, engine.root) + notes)


def uncollected_notes(suite: Report, root: Path) -> list[str]:
    notes = []
    for path, cell in suite.uncollected.items():
        if cell.outcome is not Outcome.SKIPPED:
            cause = explain_refusal(suite.seen(path).refused, root) or f"fails: {cell.detail}"
            notes.append(f"No anchors come from {path or 'your tests'}. In a worker it {cause}.")
    return list(map(Omission, notes))


def _on_current(engine: Engine, raised: Report) -> Report:
    """Return the survey, with each test that the tripwires may have affected run again without
    them.
    """
    upset = {s for s, seen in raised.observations.items() if seen.tripped or seen.read}
    upset.update(raised.broken)
    imports = {NodeId.parse(subject).path for subject in upset - raised.tests.keys()}
    if not imports <= set(raised.files):
        return survey(engine)
    plain = expected_outcomes(engine, raised, or_else=Outcome.PASSED)
    tests = {t for t, cell in raised.cells.items() if t in upset or cell.outcome is not plain[t]}
    suite = Report(files=raised.files, conditions=raised.conditions)
    if tests or imports:
        chosen = exact_selection(raised, tests, whole_files=imports)
        again = engine.run(Job.of(chosen, trace=True, limits=engine.pace.patient()))
        engine.pace.learn(again)
        suite.extend(again)
        suite.conditions.sets_variables |= again.conditions.sets_variables
    suite.extend(raised.without(imports))
    order = {file: index for index, file in enumerate(raised.files)}
    suite.files = raised.files
    # The second run built only the items that it needed, so the survey has the order.
    places = raised.without(imports).tests | suite.tests
    suite.tests = dict(sorted(places.items(), key=lambda pair: order.get(pair[1].path, 0)))
    return suite


def _noticing(raised: Report, suite: Report, among: Collection[str]) -> set[str]:
    def notices(test: str) -> bool:
        around = raised.around(test, suite.tests[test].path)
        if test not in raised.cells or any(s.tripped or s.read or s.escaped for s in around):
            return True
        return test in suite.cells and raised.cells[test].outcome is not suite.cells[test].outcome

    return set(filter(notices, among))


def _share_out(
    engine: Engine, suite: Report, files: Sequence[TargetFile], tests: set[str]
) -> list[tuple[TargetFile, set[str]]]:
    """Return which of these tests depend on which target, by halving the targets that raise."""
    if len(files) < 2 or not tests:
        return [(file, tests) for file in files]

    def share(half: Sequence[TargetFile]) -> list[tuple[TargetFile, set[str]]]:
        overlay = with_tripwires((file.source, file.target) for file in half)
        job = Job.of(exact_selection(suite, tests), overlay=overlay, exact=False)
        return _share_out(engine, suite, half, _noticing(engine.run(job), suite, tests))

    first, second = engine.map(share, [files[: len(files) // 2], files[len(files) // 2 :]])
    return first + second


def _with_dependents(suite: Report, tests: set[str], texts: TestParts) -> set[str]:
    """Add each later test that names something which one of these left changed."""
    found, changed = set(tests), set[tuple[str, str]]()
    for test, place in suite.tests.items():
        names = {name for name, path in changed if path in (EVERYTHING, place.path)}
        if names and test not in found and not names.isdisjoint(re.findall(r"\w+", texts.of(test))):
            found.add(test)
        for name, scope in suite.seen(test).changes if test in found else ():
            if scope != "cache":
                changed.add((name, place.path if scope == "file" else EVERYTHING))
    return found
