"""Run tests on mutants, within a budget, until one of them notices."""

from __future__ import annotations

import copy
import functools
import math
import threading
from collections import ChainMap
from collections.abc import Callable, Sequence

from pytest_aces.check.mutants import Mutant
from pytest_aces.check.reach import Reach
from pytest_aces.core.matrix import Cell, Outcome
from pytest_aces.core.overlay import Overlay
from pytest_aces.core.result import MutantCounts
from pytest_aces.execution.engine import Engine
from pytest_aces.execution.monitor.unpatched import time
from pytest_aces.execution.report import Report
from pytest_aces.execution.selection import Selection, Turn, quick_selection

#: Stands for the test that noticed, where a file could not even be imported.
AN_IMPORT = "an import"
#: Of a longer selection, only the test that failed is run on the code itself.
_MOST_IN_A_CONTROL = 20
#: The mutants that take turns in one process.
TURNS_IN_A_PROCESS = 96

#: A mutant, and the tests to run on it in their order.
Trial = tuple[Mutant, tuple[str, ...]]


class Undecided(Exception):
    """The tests did not run on the mutant as they do on the code."""


class OutOfBudget(Exception):
    """The time for mutants is used up."""


class Budget:
    """A limit in seconds, which start when it is first asked. None is no limit."""

    def __init__(self, seconds: float | None) -> None:
        self._seconds, self._deadline = math.inf if seconds is None else seconds, 0.0

    def is_spent(self) -> bool:
        self._deadline = self._deadline or time.monotonic() + self._seconds
        return time.monotonic() >= self._deadline


class Trials:
    """Any thread may call these."""

    def __init__(
        self,
        engine: Engine,
        suite: Report,
        reach: Reach,
        budget: Budget,
        wider: Callable[[], Trials] | None = None,
    ) -> None:
        """For a narrow survey, ``wider`` gives the trials on the whole suite."""
        self._wider, self._one_survey = wider, threading.Lock()
        self._engine, self._suite, self.reach, self._budget = engine, suite, reach, budget
        self.counts = MutantCounts()
        self._lock, self._one_control = threading.Lock(), threading.Lock()
        self._passing = set(reach.usable)
        #: The tests that have passed on the code itself, without the rest of the suite around them.
        self._independent: set[str] = set()
        #: What the tests are refused on the code itself too, and do without.
        self._usual = _refusals(suite) | suite.tolerated
        #: The mutants that have had a turn, each with the test that caught it there, if one did.
        self._sifted: dict[Mutant, str | None] = {}
        #: Of those that a turn has caught, the test and how it failed.
        self.catches: dict[Mutant, tuple[str, Cell]] = {}

    def with_budget(self, seconds: float | None) -> Trials:
        """Return trials for other mutants, which must not use up the time of these."""
        other = copy.copy(self)
        other._budget = Budget(seconds)
        return other

    def sift(self, mutants: Sequence[Mutant]) -> None:
        """Try the mutants in turns, in a few processes. Most of them then need no other."""
        new = [m for m in mutants if m not in self._sifted and self.can_take_turns(m)]
        trials = [(mutant, tuple(self.reach.direct(mutant.site))) for mutant in new]
        found = self.catches_in_turns(functools.partial(quick_selection, self._suite), trials)
        self._sifted.update({mutant: test for (mutant, _), test in found.items()})

    def is_caught(self, mutant: Mutant) -> bool:
        """Tell whether its turn, or the confirmation of that, has shown so."""
        return bool(self._sifted.get(mutant))

    def can_take_turns(self, mutant: Mutant) -> bool:
        return bool(mutant.swap) and self.reach.runs_only_within_tests(mutant.site)

    def catches_in_turns(
        self, select: Callable[[set[str]], Selection], trials: Sequence[Trial]
    ) -> dict[Trial, str | None]:
        """Return the first test to fail in each trial. One with no result is left out."""

        def run(some: Sequence[Trial]) -> dict[Trial, str | None]:
            if self._budget.is_spent():
                return {}
            chosen = select({test for _, tests in some for test in tests})
            reports = self._engine.in_turns(chosen, [Turn(t, swap=m.swap) for m, t in some])
            found = {
                trial: next(((t, c) for t, c in report.cells.items() if c.outcome.is_failure), None)
                for trial, report in zip(some, reports, strict=True)
                if _is_decided(report, trial[1]) and not _refusals(report) - self._usual
            }
            self.catches.update({trial[0]: catch for trial, catch in found.items() if catch})
            return {trial: catch and catch[0] for trial, catch in found.items()}

        trials, size = [trial for trial in trials if trial[1]], TURNS_IN_A_PROCESS
        portions = [trials[start : start + size] for start in range(0, len(trials), size)]
        return dict(ChainMap(*self._engine.map(run, portions)))

    def survives(self, mutant: Mutant) -> bool:
        """Tell whether it is known to survive, and count it."""
        try:
            is_caught = not self._survived_its_turn(mutant) and bool(
                self.catcher(mutant, within_budget=True)
            )
        except OutOfBudget:
            with self._lock:
                self.counts.left += 1
            return False
        except Undecided:
            with self._lock:
                self.counts.unclear += 1
            return False
        with self._lock:
            self.counts.tried += 1
            self.counts.caught += is_caught
        return not is_caught

    def confirms(self, survivor: Mutant) -> bool:
        """Tell whether it also survives with its file replaced, which a shown gap has to."""
        try:
            catcher = self.catcher(survivor) if self._survived_its_turn(survivor) else None
        except Undecided:
            return False
        if catcher:
            with self._lock:
                self.counts.caught += 1
                self._sifted[survivor] = catcher
        return not catcher

    def _survived_its_turn(self, mutant: Mutant) -> bool:
        """Tell whether it got past all its tests there, and no cache can have stood in for it."""
        has_passed = mutant in self._sifted and not self._sifted[mutant]
        return has_passed and not self.reach.may_be_cached(mutant.site)

    def catcher(
        self, mutant: Mutant, among: list[str] | None = None, *, within_budget: bool = False
    ) -> str | None:
        """Return a test that fails on the mutant, and passes on the code."""
        if not among and (found := self._sifted.get(mutant)):
            return found
        direct, stages = set(self.reach.direct(mutant.site)), self.reach.stages(mutant.site)
        if among or mutant in self._sifted:
            # One that has got past its tests in a turn will probably do so again.
            stages = iter([among or self.reach.tests(mutant.site)])
        for tests in stages:
            if within_budget:
                self.check_budget()
            must_load = bool(among) or not direct or not direct.isdisjoint(tests)
            if found := self._catcher_among(tests, mutant, must_load=must_load):
                return found
        if self._wider and not among and self.reach.may_reach_others(mutant.site):
            with self._one_survey:
                wider = self._wider()
            if not wider.reach.can_judge(mutant.site):
                raise Undecided
            others = [test for test in wider.reach.tests(mutant.site) if test not in direct]
            return wider._catcher_among(others, mutant, must_load=False) if others else None
        return None

    def _catcher_among(self, tests: list[str], mutant: Mutant, *, must_load: bool) -> str | None:
        chosen = quick_selection(self._suite, set(tests))
        found = self.first_failure(chosen, mutant.overlay, self._passing, must_load=must_load)
        if found and not self._is_independent(found, chosen):
            # It needs other tests before it. The survey has shown that all of them will do.
            chosen = quick_selection(self._suite, self._suite.tests)
            return self.first_failure(chosen, mutant.overlay, self._passing)
        return found

    def cells(self, mutant: Mutant, tests: list[str]) -> dict[str, Cell]:
        report = self._engine.on_wrong_code(quick_selection(self._suite, tests).on(mutant.overlay))
        return {test: cell for test, cell in report.cells.items() if test in tests}

    def check_budget(self) -> None:
        if self._budget.is_spent():
            raise OutOfBudget

    def first_failure(
        self, chosen: Selection, overlay: Overlay, passing: set[str], *, must_load: bool = True
    ) -> str | None:
        """Return the first of ``passing`` to fail. Any other test only prepares for those.

        Tests that are tried only in case a result reaches them need not load the overlay.
        """
        wanted = passing.intersection(chosen.only or ())
        report = self._engine.on_wrong_code(
            chosen.on(overlay), stop_at_failure=len(wanted) == len(chosen.only or ())
        )
        if _refusals(report) - self._usual:
            raise Undecided
        for test, cell in report.cells.items():
            if test in wanted and cell.outcome.is_failure:
                return test
        if report.broken:
            return AN_IMPORT
        # A mutant can change the ids of tests that are made from the code's own tables.
        is_complete = all(test in report.cells for test in wanted & report.tests.keys())
        if not is_complete or (must_load and not report.used.issuperset(overlay.files)):
            raise Undecided
        return None

    def _is_independent(self, test: str, chosen: Selection) -> bool:
        name = repr(chosen.tests) if test == AN_IMPORT else test
        if name not in self._independent:
            if test == AN_IMPORT:
                chosen = chosen.just([])
            elif len(chosen.only or ()) > _MOST_IN_A_CONTROL:
                chosen = quick_selection(self._suite, {test})
            with self._one_control:
                report = self._engine.on_wrong_code(chosen)
            passed = (t for t, cell in report.cells.items() if cell.outcome is Outcome.PASSED)
            self._independent.update(passed)
            if not report.broken:
                self._independent.add(repr(chosen.tests))
        return name in self._independent


def _is_decided(report: Report, tests: Sequence[str]) -> bool:
    outcomes = [cell.outcome for cell in report.cells.values()]
    return any(one.is_failure for one in outcomes) or outcomes.count(Outcome.PASSED) == len(tests)


def _refusals(report: Report) -> set[str]:
    """Return what was refused for certain. An error may only look like a refusal."""
    found = (seen.refused for seen in report.observations.values())
    return {refused.subject for refused in found if refused and refused.setting}
