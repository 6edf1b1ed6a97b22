"""Run the old versions of the tests that a change touches, on the new code and on the old."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Collection

from pytest_aces.check.audit.second_look import unsteady_among
from pytest_aces.check.changed_tests import ChangedTests
from pytest_aces.check.crossing import Crossing, Translation, cross
from pytest_aces.check.strictness.readings import Reading, readings_of
from pytest_aces.check.strictness.watching import GO_ON, WEIGH
from pytest_aces.core.target import Target
from pytest_aces.execution.engine import Engine
from pytest_aces.execution.selection import Selection


class OldRuns:
    """Each run is only of the tests that the one before has left in doubt."""

    def __init__(self, engine: Engine, changed: ChangedTests) -> None:
        self._engine, self._changed = engine, changed
        self._pairing = pairing = changed.pairing
        if pairing.old:
            engine.stage("running the old tests on the new code")
        #: With their checks watched and what they run noted. A failed check does not end them.
        self.on_new = self._watched(pairing.old, GO_ON, on_old_code=False)
        clean = {t for t in self.on_new.passed if all(r.has_passed for r in self.readings(t))}
        # Unwatched, a failure has its message, and has to happen a second time.
        doubted = [test for test in pairing.old if test not in clean]
        self.plain = self._run([*doubted, *pairing.newly_surrounded], on_old_code=False)
        self.passing, self.broken = clean | self.plain.passed, self.plain.failures
        edited = self.broken.keys() - set(pairing.newly_surrounded)
        self.on_base = self._watched(edited, WEIGH, on_old_code=True)
        #: The failures of those that did not pass before the change either.
        self.red = self._confirm_red(edited - self.on_base.passed)
        #: Of those that fail only with the old conftests and settings.
        self.unedited = self._watched(self.broken.keys() - edited, WEIGH, on_old_code=False)
        self.flaky = self._made_flaky()
        #: Those that would have had something to say.
        self.ran = [test for test in pairing.old if test in self.passing or test in self.broken]

    def as_they_were(self, tests: Collection[str]) -> Selection:
        """Select old tests, ready to run on the new code."""
        chosen = self._pairing.old_tests(set(tests), on_old_code=False)
        return chosen.on(self.on_new.chosen.overlay)

    def runs_as_much(self, test: str, heirs: Collection[str], run: Crossing) -> bool:
        """Tell whether these tests run each function that the old one did, if that still exists."""
        seen, change = self._pairing.now.report.seen, self._changed.change
        now = self._run_once.union(*(seen(new).functions for new in heirs))
        others = map(Target.from_id, run.report.seen(test).functions - now)
        # Weighing a check calls special methods, such as __repr__, that the test does not.
        missing = (t for t in others if t.parts[-1] == "__init__" or not t.qualname.endswith("__"))
        sources = (
            (t, change.now.source(t.path)) for t in missing if not change.is_test_side(t.path)
        )
        return not any(source and source.definitions(t.parts) for t, source in sources)

    @functools.cached_property
    def _run_once(self) -> set[str]:
        """The unchanged code that one test alone runs, as a first request builds an app."""
        report = self._pairing.now.report
        times = Counter(f for test in report.tests for f in report.seen(test).functions)
        return {f for f, n in times.items() if n == 1 and not self._changed.is_reached([f])}

    def readings(self, test: str) -> list[Reading]:
        return readings_of(self.on_new.report, test)

    def _confirm_red(self, tests: Collection[str]) -> Crossing:
        """Run with the rest of their files those that fail on the base, in case they need that."""
        red = self._run(tests, on_old_code=True, whole_files=True)
        again = self._run(red.passed, on_old_code=False, whole_files=True)
        self.passing |= again.passed
        for test in set(tests) - red.failures.keys() - again.failures.keys():
            del self.broken[test]
        return red

    def _made_flaky(self) -> dict[str, str]:
        """Return the old versions that pass only sometimes now, whatever retries the new have."""
        is_chancy, old = self._changed.code.may_depend_on_chance, self._pairing.old
        tests = [t for t in old if self._changed.is_reached(self.on_new.report.seen(t).functions)]
        tests = [t for t in tests if is_chancy or t in self.plain.passed]
        tests = [test for test in tests if test not in self.on_base.failures]
        if not (now := unsteady_among(self._engine, self.on_new.chosen.just(tests))):
            return {}
        before = self._pairing.old_tests(now.keys(), on_old_code=True)
        then = self._changed.were_unsteady(before)
        for test in now:
            self.broken.pop(test, None)
        words = "Its old version is steady on the old code, but not on the new."
        return {test: f"{words} {why}" for test, why in now.items() if test not in then}

    def _watched(self, tests: Collection[str], variant: str, *, on_old_code: bool) -> Crossing:
        chosen = self._pairing.old_tests(set(tests), on_old_code=on_old_code, watched=True)
        return self._cross(chosen, tests, variant, on_old_code=on_old_code)

    def _run(
        self, tests: Collection[str], *, on_old_code: bool, whole_files: bool = False
    ) -> Crossing:
        chosen = self._pairing.old_tests(set(tests), on_old_code=on_old_code)
        chosen = chosen.just(chosen.known) if whole_files else chosen
        return self._cross(chosen, tests, "", on_old_code=on_old_code)

    def _cross(
        self, chosen: Selection, tests: Collection[str], variant: str, *, on_old_code: bool
    ) -> Crossing:
        names = Translation() if on_old_code else self._changed.translation(of_old=True)
        then, code = self._pairing.then, self._changed.code
        return cross(self._engine, chosen, then, code, names, variant, sorted(tests))
