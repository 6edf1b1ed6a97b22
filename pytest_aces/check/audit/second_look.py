"""Run tests again, to see whether they are steady and what their checks let through."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from pytest_aces.check.audit.flakiness import REPEATS, flaky_among, outcomes_in, repeat
from pytest_aces.check.reader import Reader
from pytest_aces.check.strictness.instrumenting import instrumented
from pytest_aces.check.strictness.readings import Reading, readings_of, why_hollow
from pytest_aces.check.strictness.watching import WEIGH
from pytest_aces.core.matrix import Outcome
from pytest_aces.core.overlay import Overlay
from pytest_aces.execution.engine import Engine
from pytest_aces.execution.report import OVERRULED, Report
from pytest_aces.execution.selection import Selection, Turn, quick_selection

#: Seconds for repeating the tests that seem to use chance, or else a quarter of the suite's time,
_FOR_CHANCE = 5.0
#: and for repeating the others.
_FOR_OTHERS = 0.1
_RETRIED = "It failed, and passed only since it was tried again or a hook changed its outcome."


class SecondLook:
    """``suite`` is a traced run of the tests. They are run here on ``version``."""

    def __init__(
        self, engine: Engine, suite: Report, reader: Reader, version: Overlay | None = None
    ) -> None:
        self._engine, self._suite, self._reader = engine, suite, reader
        self._version = version or Overlay()
        #: For each test that passed with its checks watched.
        self.readings: dict[str, list[Reading]] = {}
        #: These two with the reasons. A hollow test passes, but not thanks to its checks.
        self.flaky: dict[str, str] = {}
        self.hollow: dict[str, str] = {}

    def take(self, tests: Collection[str], chancy: Collection[str] = ()) -> SecondLook:
        """Look at these tests. Those that are ``chancy`` get more repeats."""
        suite = self._suite
        seconds = {test: suite.cells[test].seconds for test in tests}
        chancy = {t for t in tests if t in chancy or self._reader.may_depend_on_chance(t)}
        budget = max(_FOR_CHANCE, sum(cell.seconds for cell in suite.cells.values()) / 4)
        runs = _shares({t: s for t, s in seconds.items() if t in chancy}, budget)
        runs |= _shares({t: s for t, s in seconds.items() if t not in chancy}, _FOR_OTHERS)
        chosen = self._chosen(tests).on(instrumented(self._reader, tests))
        reports = in_turns(self._engine, chosen, runs)

        suspects = {}
        for test in tests:
            outcomes = outcomes_in(reports, test)
            if test in self._engine.retried or _was_overruled([suite, *reports], test):
                self.flaky[test] = _RETRIED
            elif _is_suspect(outcomes, suite.cells[test].outcome):
                suspects[test] = seconds[test]
            if (cell := reports[0].cells.get(test)) and cell.outcome is Outcome.PASSED:
                self.readings[test] = readings_of(reports[0], test)
                why = why_hollow(self.readings[test])
                if why and not self._reader.expects_a_failure(test):
                    self.hollow[test] = why
        self.repeat_apart(suspects, budget)
        return self

    def repeat_apart(
        self, seconds: Mapping[str, float], budget: float, *, fresh: bool = False
    ) -> None:
        """Repeat the tests in a process for each run. Only a ``fresh`` one orders its sets anew."""
        self.flaky |= flaky_among(
            repeat(seconds, functools.partial(self._run, fresh=fresh), budget)
        )

    def _run(self, seed: int, tests: list[str], *, fresh: bool) -> Report:
        return self._engine.cells(self._chosen(tests), real=True, seed=seed, fresh=fresh)

    def _chosen(self, tests: Collection[str]) -> Selection:
        return quick_selection(self._suite, tests).on(self._version)


def in_turns(engine: Engine, chosen: Selection, runs: Mapping[str, int]) -> list[Report]:
    """Run each test so many times in one process. The first turn weighs any watched checks."""
    later = range(1, max(runs.values(), default=0))
    turns = [Turn(chosen.only or (), WEIGH, seed=2)] if runs else []
    turns += (Turn([t for t in chosen.only or () if runs.get(t, 0) > n], seed=2 + n) for n in later)
    return engine.in_turns(chosen, turns, real=True) or [Report()]


def unsteady_among(engine: Engine, chosen: Selection, times: int = REPEATS) -> dict[str, str]:
    """Return the tests that pass only sometimes, with the reasons, from a single process."""
    reports = in_turns(engine, chosen, dict.fromkeys(chosen.only or (), times))
    outcomes = {test: outcomes_in(reports, test) for test in chosen.only or ()}
    found = flaky_among({t: Counter(seen) for t, seen in outcomes.items() if _recovers(seen)})
    return found | {test: _RETRIED for test in outcomes if _was_overruled(reports, test)}


def _shares(seconds: Mapping[str, float], budget: float) -> dict[str, int]:
    """Return how often each test runs, if all get an equal share of the time."""
    return {
        t: min(REPEATS, 1 + int(budget / len(seconds) / (s or 1e-4))) for t, s in seconds.items()
    }


def _is_suspect(outcomes: Sequence[Outcome], usual: Outcome) -> bool:
    """Tell whether it may be flaky. Watching upsets a few tests, and those fail every time."""
    if len(outcomes) == 1 or usual is not Outcome.PASSED:
        return any(outcome is not usual for outcome in outcomes)
    return _recovers(outcomes)


def _recovers(outcomes: Sequence[Outcome]) -> bool:
    """Tell whether it passes after a failure. One that spoils its own next run never does."""
    pairs = zip(outcomes, outcomes[1:], strict=False)  # noqa: RUF007
    return any(one.is_failure and not other.is_failure for one, other in pairs)


def _was_overruled(reports: Sequence[Report], test: str) -> bool:
    return any(OVERRULED in report.seen(test).marks for report in reports)
