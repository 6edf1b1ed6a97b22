"""The steps of checking a change, and of looking for gaps in code that the user names."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Collection, Iterator

from pytest_aces.candidates.change import Change
from pytest_aces.candidates.changed_code import ChangedCode
from pytest_aces.execution.engine import Engine
from pytest_aces.execution.report import EVERYTHING, Report
from pytest_aces.execution.selection import quick_job_for
from pytest_aces.execution.survey import survey
from pytest_aces.source import project
from pytest_aces.source.versions import Version
from pytest_aces.vocabulary.errors import AcesError
from pytest_aces.vocabulary.findings import UNPROVEN, Finding
from pytest_aces.vocabulary.matrix import Outcome
from pytest_aces.vocabulary.node_id import NodeId
from pytest_aces.vocabulary.result import CheckedChange, Result
from pytest_aces.vocabulary.settings import Settings
from pytest_aces.vocabulary.target import Target
from pytest_aces.vocabulary.wording import some
from pytest_aces.workflows.audit.own_tests import SuiteAudit
from pytest_aces.workflows.audit.vacuity import Vacuity
from pytest_aces.workflows.check import scopes
from pytest_aces.workflows.check.crossing import cross
from pytest_aces.workflows.check.gaps import find_gaps
from pytest_aces.workflows.check.hard_coded import HardCoded
from pytest_aces.workflows.check.lost_catches import LostCatches
from pytest_aces.workflows.check.old_tests import OldTests
from pytest_aces.workflows.check.pairing import Pairing, Tests
from pytest_aces.workflows.check.reach import Reach
from pytest_aces.workflows.check.suggestions import Suggester
from pytest_aces.workflows.check.trials import Budget, Trials

#: The default budget for a change: this many runs of the suite, shared among the workers,
_SUITE_RUNS = 4
#: and at least this many seconds.
_LEAST_SECONDS = 10.0


class Check:
    """With no change, there are only the gaps in what ``--aces-mutate`` names to look for."""

    def __init__(
        self, engine: Engine, settings: Settings, result: Result, version: Version
    ) -> None:
        self._engine, self._settings, self._result = engine, settings, result
        self._version = version
        self._scopes = scopes.named(self._version, settings.mutate)
        self.tests = Tests(Report(), self._version)
        #: The tests that the change adds or edits, and those of them that need no audit.
        self.new: list[str] = []
        self.proven: set[str] = set()

    def survey(self) -> None:
        self.tests = Tests(self._survey(), self._version)

    def conclude(self, audit: SuiteAudit) -> None:
        if self._scopes:
            self._look_for_gaps(*self._trials(self.tests.report))

    def _survey(self, functions: Collection[str] = ()) -> Report:
        self._engine.stage("learning what each test runs")
        named = (function for scope in self._scopes for function in scope.functions)
        return survey(self._engine, statements_of={*named, *functions})

    def _trials(self, suite: Report) -> tuple[Reach, Trials]:
        if failure := suite.uncollected.get(EVERYTHING):
            raise AcesError(f"Nothing was judged, since in a worker {failure.detail}.")
        reach = Reach(self._engine, suite, self.tests.reader, set(self.new))
        functions = {function for scope in self._scopes for function in scope.functions}
        self._result.notes += reach.notes(functions, [s.source.name for s in self._scopes])
        return reach, Trials(self._engine, suite, reach, Budget(self._seconds()))

    def _look_for_gaps(self, reach: Reach, trials: Trials) -> None:
        scopes.check_reachable(self._engine, self._scopes, self.tests.report)
        if broken := list(self.tests.report.broken):
            self._result.notes.append(
                f"No mutants were tried, since the tests in {some(broken)} might catch them but "
                "cannot be collected."
            )
            return
        # The search for inputs has an allowance of its own, so a spent budget still leaves it.
        budget = Budget(max(self._seconds(), _LEAST_SECONDS) / 2)
        suggest = Suggester(self._engine, self.tests, reach, budget).suggest
        self._result.findings += find_gaps(self._engine, self._scopes, reach, trials, suggest)
        self._result.mutants = trials.counts
        if not (trials.counts.left or trials.counts.unclear):
            self._result.examined.update(f for scope in self._scopes for f in scope.functions)

    def _seconds(self) -> float:
        if self._settings.budget is not None:
            return self._settings.budget
        suite = sum(cell.seconds for cell in self.tests.report.cells.values())
        usual = max(_LEAST_SECONDS, _SUITE_RUNS * suite / self._engine.workers)
        return math.inf if self._settings.mutate else usual


class ChangeCheck(Check):
    def __init__(self, engine: Engine, settings: Settings, result: Result, change: Change) -> None:
        super().__init__(engine, settings, result, change.now)
        self.change = change
        self._likely_code = [path for path in change.python_files if not project.is_test_side(path)]
        self.code = ChangedCode(change, self._likely_code)

    def survey(self) -> None:
        """Then pair the tests with the old ones, and run the new ones on the old code."""
        engine, change = self._engine, self.change
        self._pair(suite := self._survey(self.code.functions))
        self._scopes = scopes.merged(self._scopes, scopes.changed(change.now, self.code, suite))

        engine.stage("running the new tests on the old code")
        passing = {
            t for t in self.new if t in suite.cells and suite.cells[t].outcome is Outcome.PASSED
        }
        job = quick_job_for(suite, passing if change.code.files else ())
        job = dataclasses.replace(job, overlay=change.code)
        self._on_old = cross(engine, job, self.tests, self.code, change.tests.files)
        self._prove(self._on_old.failed)

    def conclude(self, audit: SuiteAudit) -> None:
        self._look_for_gaps(*self._find(audit))

    def _pair(self, suite: Report, before: Report | None = None) -> None:
        change = self.change
        test_files = {place.path for place in suite.tests.values() if not place.is_docstring}
        read = {path for seen in suite.observations.values() for path in seen.files}
        change.sort(test_files, suite.imported, read)
        paths = [path for path in self._likely_code if path in change.code.files]
        if paths != self._likely_code:
            self.code = ChangedCode(change, paths)
        self._pairing = Pairing(self._engine, change, suite, before)
        self.tests, self.new = self._pairing.now, self._pairing.new

    def _prove(self, failing_elsewhere: Collection[str]) -> None:
        trusted = self._pairing.equals.values()
        functions = {NodeId.parse(test).function for test in (*failing_elsewhere, *trusted)}
        self.proven = {
            test
            for test in self.new
            if NodeId.parse(test).function in functions or not self.tests.places[test].definitions
        }

    def _find(self, audit: SuiteAudit) -> tuple[Reach, Trials]:
        """All but the gaps. Return what the search for those needs."""
        engine, pairing, result = self._engine, self._pairing, self._result
        self._excuse_what_was_so_before(audit)
        old = self.old = OldTests(engine, self.change, self.code, pairing, self._on_old)
        result.findings += old.findings(audit.vacuous)
        result.findings += self._unproven()
        if result.change:
            self._summarise(result.change)
        result.examined.update(old.ran)
        result.notes += pairing.notes

        lost = LostCatches(engine, self.change, pairing, old)
        suite = self.tests.report
        if not lost.functions <= suite.statements_of:
            suite = self._survey(lost.functions | suite.statements_of)
        reach, trials = self._trials(suite)
        result.findings += HardCoded(self.code, self.tests, reach, trials, set(self.new)).findings()
        if self.tests.report.broken:
            return reach, trials
        flagged = {NodeId.parse(finding.test or "").function for finding in result.findings}
        result.findings += lost.findings(reach, trials.with_budget(self._seconds() / 2), flagged)
        result.notes += lost.notes()
        return reach, trials

    def _excuse_what_was_so_before(self, audit: SuiteAudit) -> None:
        """The change is not to blame for an old test that it only had to touch."""
        pairing = self._pairing
        accused = audit.vacuous.keys() | audit.weak.keys()
        before = {test: old for test in accused if (old := pairing.predecessor(test))}
        if not before:
            return
        job = pairing.old_job(set(before.values()), on_old_code=True)
        report = self._engine.run(dataclasses.replace(job, trace=True), real=True)
        passing = [test for test, cell in report.cells.items() if cell.outcome is Outcome.PASSED]
        then = Vacuity(self._engine, report, pairing.then.reader, passing, job.overlay)
        for test, old in before.items():
            if old not in passing or old in then.vacuous:
                audit.vacuous.pop(test, None)
            if old not in passing or old in then.vacuous or old in then.weak:
                audit.weak.pop(test, None)

    def _unproven(self) -> Iterator[Finding]:
        suite, altered = self.tests.report, self.code.altered
        tests = [test for test in self.new if suite.seen(test).functions & altered]
        passing = [test for test in tests if test in self._on_old.passed]
        if passing and (self._on_old.failed | self._on_old.lacking).keys().isdisjoint(tests):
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

    def _summarise(self, summary: CheckedChange) -> None:
        change = self.change
        summary.code_files = sorted(change.code.files.keys() - change.renamed.keys())
        summary.test_files = sorted(change.tests.files.keys() - change.renamed.keys())
        summary.tests, summary.old_tests = self.new, self.old.ran
        summary.fail_without = [test for test in self.new if test in self._on_old.failed]
        summary.need_new_names = [test for test in self.new if test in self._on_old.lacking]
