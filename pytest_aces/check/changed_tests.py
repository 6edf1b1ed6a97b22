"""The tests that a change adds or edits, and what they prove by failing on the old code."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from pytest_aces.check.audit.own_tests import SuiteAudit
from pytest_aces.check.audit.vacuity import Vacuity
from pytest_aces.check.change import Change
from pytest_aces.check.changed_code import ChangedCode
from pytest_aces.check.crossing import Crossing, cross
from pytest_aces.check.pairing import Pairing
from pytest_aces.core.findings import UNPROVEN, Finding
from pytest_aces.core.matrix import Outcome
from pytest_aces.core.node_id import NodeId
from pytest_aces.core.target import Target
from pytest_aces.core.wording import some
from pytest_aces.execution.engine import Engine
from pytest_aces.execution.report import Report
from pytest_aces.execution.selection import Selection, quick_selection


class ChangedTests:
    def __init__(
        self,
        engine: Engine,
        change: Change,
        code: ChangedCode,
        suite: Report,
        before: Report | None = None,
    ) -> None:
        """Tell the change's code from its tests by the survey, and pair those with the base's.

        ``code`` is what seemed to be code until now. ``before`` is a survey of the base.
        """
        self._engine, self.change = engine, change
        test_files = {place.path for place in suite.tests.values() if not place.is_docstring}
        read = {path for seen in suite.observations.values() for path in seen.files}
        change.sort(test_files, suite.imported, read, suite.files)
        paths = [path for path in change.likely_code if path in change.code.files]
        self.code = code if paths == change.likely_code else ChangedCode(change, paths)
        self.pairing = Pairing(engine, change, suite, before)
        self.tests, self.new = self.pairing.now, self.pairing.new
        #: How the new tests do on the old code, and those of them that need no audit.
        self.on_old = Crossing(Selection())
        self.proven: set[str] = set()

    def run_on_old_code(self) -> None:
        self._engine.stage("running the new tests on the old code")
        suite, change = self.tests.report, self.change
        passing = {t for t, cell in suite.cells.items() if cell.outcome is Outcome.PASSED}
        chosen = quick_selection(suite, passing.intersection(self.new if change.code.files else ()))
        self.on_old = cross(
            self._engine, chosen.on(change.code), self.tests, self.code, change.tests.files
        )
        self.prove(self.on_old.failed)

    def prove(self, failing_elsewhere: Collection[str]) -> None:
        """Spare the audit each function that fails on other code, or that has an old case."""
        trusted = self.pairing.equals.values()
        functions = {NodeId.parse(test).function for test in (*failing_elsewhere, *trusted)}
        self.proven = {
            test
            for test in self.new
            if NodeId.parse(test).function in functions or not self.tests.places[test].definitions
        }

    def excuse_what_was_so_before(self, audit: SuiteAudit) -> None:
        """Take back what the audit says of an old test that the change only had to touch."""
        pairing = self.pairing
        accused = audit.vacuous.keys() | audit.weak.keys()
        before = {test: old for test in accused if (old := pairing.predecessor(test))}
        if not before:
            return
        chosen = pairing.old_tests(set(before.values()), on_old_code=True)
        report = self._engine.reach(chosen, real=True)
        passing = [test for test, cell in report.cells.items() if cell.outcome is Outcome.PASSED]
        then = Vacuity(self._engine, report, pairing.then.reader, passing, chosen.overlay)
        for test, old in before.items():
            if old not in passing or old in then.vacuous:
                audit.vacuous.pop(test, None)
            if old not in passing or old in then.vacuous or old in then.weak:
                audit.weak.pop(test, None)

    def unproven(self) -> Iterator[Finding]:
        """Yield a finding if new tests reach altered code, and all of them pass without it."""
        suite, altered, on_old = self.tests.report, self.code.altered, self.on_old
        tests = [test for test in self.new if suite.seen(test).functions & altered]
        passing = [test for test in tests if test in on_old.passed]
        if passing and (on_old.failed | on_old.lacking).keys().isdisjoint(tests):
            target = Target.from_id(min(suite.seen(passing[0]).functions & altered))
            source = self.change.now.source(target.path)
            assert source
            span = source.span(node := source.implementation(target))
            line = min(
                (n for n in self.code.lines[target.path] if n - 1 in span), default=node.lineno
            )
            names = some([NodeId.parse(test).name for test in passing])
            reason = (
                f"The change alters {target.qualname}, but every new or edited test that reaches "
                f"the altered code also passes without the change: {names}. If it is a fix, add a "
                "test that fails on the old code."
            )
            code = source.lines[line - 1].strip()
            yield Finding(UNPROVEN, None, target.path, line, reason, [], [target.id], code=code)
