"""``--aces-fail-on``: which results turn a run red."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from pytest_aces.matrix import Outcome
from pytest_aces.result import Result


def reasons_to_fail(result: Result, verdicts: Sequence[str]) -> list[str]:
    """A gate that could not look must not pass, so an unfinished or empty judging fails too."""
    if not verdicts:
        return []
    counts = Counter(str(test.verdict) for target in result.targets for test in target.tests)
    reasons = [
        f"{counts[verdict]} {verdict}" for verdict in dict.fromkeys(verdicts) if counts[verdict]
    ]
    unjudged = [
        target
        for target in result.targets
        if target.tests and all(o is Outcome.NOT_RUN for row in target.matrix.values() for o in row)
    ]
    if result.problems or unjudged:
        reasons.append("judging could not finish")
    elif not any(target.tests and target.candidates for target in result.targets):
        reasons.append("there was nothing to judge")
    return reasons
