"""The tests that a change adds or edits, and what they and the others show on the old code."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from pytest_aces.check.audit.flakiness import REPEATS
from pytest_aces.check.audit.own_tests import SuiteAudit
from pytest_aces.check.audit.second_look import SecondLook, unsteady_among
from pytest_aces.check.audit.vacuity import Vacuity
from pytest_aces.check.change import Change
from pytest_aces.check.changed_code import ChangedCode
from pytest_aces.check.crossing import Crossing, Translation, cross
from pytest_aces.check.pairing import Pairing
from pytest_aces.core.findings import FLAKY, NOT_JUDGED, UNPROVEN, VACUOUS, WEAKENED, Finding
from pytest_aces.core.matrix import Outcome
from pytest_aces.core.node_id import NodeId
from pytest_aces.core.target import Target
from pytest_aces.core.wording import some
from pytest_aces.execution.engine import Engine
from pytest_aces.execution.report import Report
from pytest_aces.execution.selection import Selection, quick_selection
from pytest_aces.execution.tripwires import with_tripwires

#: Of the unedited tests that run changed code: those that are tried on the old code, and those
#: that get a second look. The narrowest come first.
_MOST_ON_OLD_CODE, _MOST_LOOKED_AT = 40, 12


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
        self._passing = {t for t, cell in suite.cells.items() if cell.outcome is Outcome.PASSED}
        reaching = (t for t in self._passing if self.is_reached(suite.seen(t).functions))
        #: The unedited tests that run changed code.
        self._reaching = sorted(
            set(reaching).difference(self.new), key=lambda t: (len(suite.seen(t).functions), t)
        )
        skipped = (
            test
            for test, cell in suite.cells.items()
            if cell.outcome is Outcome.SKIPPED and test not in self.new
            if not cell.xfailed or self.is_reached(suite.seen(test).functions)
        )
        #: The unedited tests that do not run, as the code itself may have brought about.
        self._skipped = set(skipped).difference(map(self.pairing.equals.get, self.pairing.old))
        #: How the new tests and some of those do on the old code,
        self.on_old = Crossing(Selection())
        #: the new ones that need no audit, and why some only seem to fail there.
        self.proven: set[str] = set()
        self._text_only: dict[str, str] = {}
        self.most_looked_at = _MOST_LOOKED_AT

    @property
    def bystanders(self) -> list[str]:
        """The unedited tests that get a second look, since the change may have spoilt them."""
        retried = (test for test in self._reaching if test in self._engine.retried)
        return list(dict.fromkeys([*retried, *self._reaching[: self.most_looked_at]]))

    @property
    def fixed(self) -> list[str]:
        """The unedited tests that fail on the old code, and pass now."""
        return sorted(self.on_old.failures.keys() & self._reaching)

    def is_reached(self, functions: Collection[str]) -> bool:
        return not (self.code.functions | self.code.altered).isdisjoint(functions)

    def fails_without(self, test: str) -> bool:
        return test in self.on_old.failed or test in self.on_old.lacking

    def is_pinned(self, test: str) -> bool:
        """Tell whether a new test of the same changed code fails without the change."""
        seen = self.tests.report.seen
        changed = seen(test).functions & (self.code.functions | self.code.altered)
        return any(seen(new).functions & changed for new in self.new if self.fails_without(new))

    def data_of(self, test: str) -> list[str]:
        """Return the changed files of the tests that it reads."""
        return sorted(self.change.tests.files.keys() & self.tests.report.seen(test).files)

    def translation(self, *, of_old: bool) -> Translation:
        """Return how the old tests are fitted to the new code, or the new tests to the old."""
        change, renames = self.change, self.code.renames
        if of_old:
            others = {p: change.now.source(change.renamed.get(p, p)) for p in change.tests.files}
            return Translation(renames, others)
        others = {path: change.base.source(change.origin(path)) for path in change.tests.files}
        return Translation({new: old for old, new in renames.items()}, others)

    def run_on_old_code(self) -> None:
        self._engine.stage("running the tests on the old code")
        tests = {*self._passing.intersection(self.new), *self._reaching[:_MOST_ON_OLD_CODE]}
        tests |= self._skipped
        chosen = self._on_old_code(tests if self.change.code.files else ())
        names = self.translation(of_old=False)
        self.on_old = cross(self._engine, chosen, self.tests, self.code, names)
        self._find_readers_of_text()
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

    def audit(self, untrusted: Collection[str]) -> SuiteAudit:
        """Audit the tests, but blame none for what its old version was already."""
        pairing, tests, is_chancy = self.pairing, self.tests, self.code.may_depend_on_chance
        others = [test for test in self.bystanders if test not in untrusted]
        audit = SuiteAudit(
            self._engine,
            tests.report,
            tests.reader,
            untrusted,
            self.proven,
            others,
            is_chancy=is_chancy,
        )
        accused = audit.vacuous.keys() | audit.weak.keys()
        if before := {test: old for test in accused if (old := pairing.predecessor(test))}:
            chosen = pairing.old_tests(set(before.values()), on_old_code=True)
            report = self._engine.reach(chosen, real=True)
            passing = [t for t, cell in report.cells.items() if cell.outcome is Outcome.PASSED]
            then = Vacuity(self._engine, report, pairing.then.reader, passing, chosen.overlay)
            look = SecondLook(self._engine, report, pairing.then.reader, chosen.overlay)
            look.take(
                [old for t, old in before.items() if t in audit.look.hollow and old in passing]
            )
            excused = {*then.vacuous, *then.untried, *look.hollow}
            for test, old in before.items():
                if old in excused or old not in report.cells:
                    audit.vacuous.pop(test, None)
                if old not in passing or old in then.vacuous or old in then.weak:
                    audit.weak.pop(test, None)
        audit.vacuous |= self._text_only
        return audit

    def findings(self, audit: SuiteAudit) -> Iterator[Finding]:
        """Yield the new tests that we could not run, and the unedited ones that were spoilt."""
        places, look = self.tests.places, audit.look
        others = [test for test in self.bystanders if test not in audit.flaky | audit.vacuous]
        for test in self.new:
            if (why := audit.unseen.get(test)) and test not in audit.flaky:
                yield Finding(NOT_JUDGED, test, *places[test][:2], f"It {why}.")
        ran = self.on_old.passed | self.on_old.failed.keys()
        silenced = sorted(self._skipped & ran)
        for test in {NodeId.parse(test).function: test for test in silenced}.values():
            why = "It runs on the old code, and the change to the code has it skipped."
            yield Finding(WEAKENED, test, *places[test][:2], why)
        flaky = [test for test in others if test in look.flaky]
        before = self.were_unsteady(self._on_old_code(flaky))
        for test in (test for test in flaky if test not in before):
            why = f"It is steady on the old code, but not on the new. {look.flaky[test]}"
            yield Finding(FLAKY, test, *places[test][:2], why)
        hollow = [test for test in others if test in look.hollow]
        then = SecondLook(self._engine, self.tests.report, self.tests.reader, self.change.code)
        for test in sorted(set(hollow) - then.take(hollow).hollow.keys()):
            why = f"{look.hollow[test]} That was not so on the old code."
            yield Finding(VACUOUS, test, *places[test][:2], why)

    def were_unsteady(self, chosen: Selection) -> Collection[str]:
        """Return those that pass only sometimes. A rare failure must not be blamed on a change."""
        return unsteady_among(self._engine, chosen, 3 * REPEATS)

    def unproven(self, alike: Collection[str] = ()) -> Iterator[Finding]:
        """Yield a finding if tests reach altered code, and all of them pass without the change.

        ``alike`` has the functions that were seen to behave as they did.
        """
        suite, on_old, altered = self.tests.report, self.on_old, self.code.altered - set(alike)
        tests = [t for t in (*self.new, *self._reaching) if suite.seen(t).functions & altered]
        passing = [test for test in tests if test in on_old.passed]
        new = [test for test in passing if test in self.new]
        if not passing or any(map(self.fails_without, tests)) or not (new or passing == tests):
            return
        target = Target.from_id(min(suite.seen(passing[0]).functions & altered))
        source = self.change.now.source(target.path)
        assert source
        span = source.span(node := source.implementation(target))
        line = min((n for n in self.code.lines[target.path] if n - 1 in span), default=node.lineno)
        reason = (
            f"The change alters {target.qualname}, but every {'new or edited ' if new else ''}test "
            "that reaches the altered code also passes without the change: "
            f"{some([NodeId.parse(test).name for test in new or passing])}. If it is a fix, add a "
            "test that fails on the old code."
        )
        code = source.lines[line - 1].strip()
        yield Finding(UNPROVEN, None, target.path, line, reason, [], [target.id], code=code)

    def _on_old_code(self, tests: Collection[str]) -> Selection:
        return quick_selection(self.tests.report, tests).on(self.change.code)

    def _find_readers_of_text(self) -> None:
        """Find the new tests that need the text of a changed function, and never run one."""
        suite, functions = self.tests.report, list(map(Target.from_id, sorted(self.code.functions)))
        readers = {
            test: path
            for test in self._passing.intersection(self.new)
            if not self.is_reached(suite.seen(test).functions)
            for path in suite.seen(test).files.intersection(target.path for target in functions)
        }
        if not readers:
            return
        read = (
            (self.change.now.source(t.path), t) for t in functions if t.path in readers.values()
        )
        blanked = with_tripwires((source, target) for source, target in read if source)
        report = self._engine.on_wrong_code(quick_selection(suite, readers).on(blanked))
        has_run = any(seen.tripped for seen in report.observations.values())
        for test, path in readers.items():
            if (cell := report.cells.get(test)) and cell.outcome is Outcome.FAILED and not has_run:
                self._text_only[test] = (
                    f"It searches the text of {path}, and runs none of the change."
                )
                self.on_old.failed.pop(test, None)
