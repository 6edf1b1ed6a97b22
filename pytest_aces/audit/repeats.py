"""Run tests again, with other seeds. One whose outcome changes is flaky."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Mapping

from pytest_aces.execution.job import Report
from pytest_aces.matrix import Outcome

#: A test that fails half the time escapes these with a chance of 1 in 2, and 1 in 4,096.
_REPEATS, _REPEATS_FOR_CHANCE = 1, 12
_CHANCE = re.compile(r"\b(random|secrets|uuid|urandom|time|now|getpid|threading|concurrent)\b")
_DECIDED = (Outcome.PASSED, Outcome.FAILED, Outcome.ERROR)


def smells_of_chance(*texts: str) -> bool:
    return any(map(_CHANCE.search, texts))


def find_flaky(
    outcomes: Mapping[str, list[Outcome]],
    is_chancy: Callable[[str], bool],
    run: Callable[[int, list[str]], Report],
) -> dict[str, str]:
    """``outcomes`` has what each test gave so far. ``run`` takes a seed and the tests to run."""
    seen = {test: Counter(o for o in found if o in _DECIDED) for test, found in outcomes.items()}
    tests = [test for test in seen if seen[test]]
    for seed in range(1, _REPEATS_FOR_CHANCE + 1):
        if seed > _REPEATS and not any(len(seen[t]) == 1 and is_chancy(t) for t in tests):
            break
        # Always all of them, or one that relies on another would seem flaky.
        report = run(seed, tests)
        for test, cell in report.cells.items():
            if test in seen and cell.outcome in _DECIDED and not report.extra(test, "blocked"):
                seen[test][cell.outcome] += 1
    return {
        test: "On the same code it " + " and ".join(map(_tally, sorted(counts.items()))) + "."
        for test, counts in seen.items()
        if len(counts) > 1
    }


def _tally(pair: tuple[Outcome, int]) -> str:
    outcome, count = pair
    times = "once" if count == 1 else f"{count} times"
    return f"{'gave an error' if outcome is Outcome.ERROR else outcome} {times}"
