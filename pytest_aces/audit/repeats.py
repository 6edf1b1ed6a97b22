"""Run tests again, with other seeds. One whose outcome changes is flaky."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping

from pytest_aces.execution.job import Report
from pytest_aces.matrix import Outcome

#: Every test gets one repeat. With these too, one that fails half the time escapes 1 in 4,096.
_REPEATS_FOR_CHANCE = 12
_DECIDED = (Outcome.PASSED, Outcome.FAILED, Outcome.ERROR)


def find_flaky(
    outcomes: Mapping[str, Outcome],
    is_chancy: Callable[[str], bool],
    run: Callable[[int, list[str]], Report],
) -> dict[str, str]:
    """``outcomes`` has what each test gave so far. ``run`` takes a seed and the tests to run."""

    def repeat(seen: dict[str, Counter[Outcome]], seed: int) -> None:
        report = run(seed, list(seen))
        for test, cell in report.cells.items():
            if test in seen and cell.outcome in _DECIDED and not report.extra(test, "blocked"):
                seen[test][cell.outcome] += 1

    together = {t: Counter([outcome]) for t, outcome in outcomes.items() if outcome in _DECIDED}
    if together:
        repeat(together, 1)
    # Counted apart, or a test that relies on one that is left out would seem flaky.
    apart: dict[str, Counter[Outcome]] = {
        test: Counter() for test, seen in together.items() if len(seen) == 1 and is_chancy(test)
    }
    for seed in range(2, 2 + _REPEATS_FOR_CHANCE):
        if any(len(seen) < 2 for seen in apart.values()):
            repeat(apart, seed)
    return {
        test: "On the same code it " + " and ".join(map(_tally, sorted(seen.items()))) + "."
        for test, seen in (together | apart).items()
        if len(seen) > 1
    }


def _tally(pair: tuple[Outcome, int]) -> str:
    outcome, count = pair
    times = "once" if count == 1 else f"{count} times"
    return f"{'gave an error' if outcome is Outcome.ERROR else outcome} {times}"
