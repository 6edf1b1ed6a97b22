"""``--aces-fail-on``: which results turn a run red."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from pytest_aces.findings.listing import findings_of
from pytest_aces.vocabulary.matrix import Outcome
from pytest_aces.vocabulary.result import Result, TargetResult


def reasons_to_fail(result: Result, kinds: Sequence[str]) -> list[str]:
    """A gate that could not look must not pass, so an unfinished or empty judging fails too.

    A change that holds nothing to judge has been looked at.
    """
    if not kinds:
        return []
    counts = Counter(f.kind for f in findings_of(result, kinds) if f.fails(kinds))
    reasons = [f"{number} {kind}" for kind, number in counts.items()]
    has_looked = result.change or result.mutants
    if result.problems or not all(map(_is_finished, result.targets)):
        reasons.append("judging could not finish")
    elif not (has_looked or any(target.tests and target.candidates for target in result.targets)):
        reasons.append("there was nothing to judge")
    return reasons


def _is_finished(target: TargetResult) -> bool:
    outcomes = (outcome for row in target.matrix.values() for outcome in row)
    return target.complete and (not target.tests or any(o is not Outcome.NOT_RUN for o in outcomes))
