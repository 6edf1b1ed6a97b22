"""Run tests again, with other seeds. One whose outcome changes is flaky."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping

from pytest_aces.core.matrix import Outcome
from pytest_aces.execution.report import Report

#: One that fails half the time escapes this many repeats 1 time in 2,048.
REPEATS = 12
_DECIDED = (Outcome.PASSED, Outcome.FAILED, Outcome.ERROR)

#: How often each outcome was seen, by test.
Tally = dict[str, Counter[Outcome]]


def repeat(
    seconds: Mapping[str, float], run: Callable[[int, list[str]], Report], budget: float = math.inf
) -> Tally:
    """Repeat the tests, and count their outcomes.

    ``seconds`` has the tests, and what each takes. ``run`` takes a seed and some of them.

    Each test gets an equal share of the budget, so a slow one is repeated less often.
    """
    tally: Tally = {test: Counter() for test in seconds}
    for done in range(REPEATS):
        tests = [test for test, each in seconds.items() if done * each <= budget / len(seconds)]
        if any(len(tally[test]) < 2 for test in tests):
            count_outcomes({test: tally[test] for test in tests}, run(2 + done, tests))
    return tally


def count_outcomes(tally: Tally, report: Report) -> None:
    for test, seen in tally.items():
        seen.update(outcomes_in([report], test))


def outcomes_in(reports: Iterable[Report], test: str) -> list[Outcome]:
    cells = (r.cells[test] for r in reports if test in r.cells and not r.seen(test).refused)
    return [cell.outcome for cell in cells if cell.outcome in _DECIDED]


def flaky_among(tally: Tally) -> dict[str, str]:
    """Return the tests that gave more than one outcome, with the reasons."""
    return {
        test: "On the same code it " + " and ".join(map(_tally, sorted(seen.items()))) + "."
        for test, seen in tally.items()
        if len(seen) > 1
    }


def _tally(pair: tuple[Outcome, int]) -> str:
    outcome, count = pair
    times = "once" if count == 1 else f"{count} times"
    return f"{'gave an error' if outcome is Outcome.ERROR else outcome} {times}"
