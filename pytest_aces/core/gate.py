"""All that calls for action in a result, as one list, and which of it turns a run red."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence

from pytest_aces.core.findings import MEANINGS, WEAK, Finding
from pytest_aces.core.matrix import Outcome
from pytest_aces.core.result import JudgedTest, Result, TargetResult, Verdict

_ONLY_ON_REQUEST = (Verdict.UNDECIDED, Verdict.CONSISTENT)


def findings_of(result: Result, fail_on: Collection[str] = ()) -> list[Finding]:
    """Return one finding for each test and kind: first those that fail the run, last those
    accepted.
    """
    found: dict[tuple[str, str], Finding] = {}
    for target in result.targets:
        for test in target.tests:
            if test.verdict and (test.verdict in fail_on or test.kind not in _ONLY_ON_REQUEST):
                finding = found.setdefault((test.id, test.kind), finding_about(test))
                # A disputed test is undecided too, so a gate that names only that must hold it.
                if test.verdict in fail_on and test.kind not in fail_on:
                    finding.kind = str(test.verdict)
                finding.targets.append(target.id)

    def urgency(finding: Finding) -> tuple[object, ...]:
        is_accepted, kind = finding.accepted is not None, list(MEANINGS).index(finding.kind)
        return not finding.fails(fail_on), is_accepted, kind

    for finding in result.findings:  # One that is read from a JSON report has the verdicts too.
        found.pop((finding.test or "", finding.kind), None)
    by_place = sorted(found.values(), key=lambda finding: (finding.path, finding.line))
    return sorted([*by_place, *result.findings], key=urgency)


def finding_about(test: JudgedTest) -> Finding:
    """Return what is said of it, with the failing statement and its message."""
    evidence = [f"> {test.statement}"] if test.statement else []
    evidence += [f"E {test.failure}  (on {test.failure_on})"] if test.failure else []
    line = test.failure_line or test.line
    finding = Finding(test.kind, test.id, test.path, line, test.reason, evidence)
    finding.p_wrong, finding.accepted = test.p_wrong, test.accepted
    finding.patch = next(iter(test.authors), None)
    return finding


def weak_findings(result: Result) -> list[Finding]:
    found: dict[str, Finding] = {}
    for target in result.targets:
        for test in (test for test in target.tests if test.weak):
            new = Finding(WEAK, test.id, test.path, test.line, test.weak or "")
            new.patch = next(iter(test.authors), None)
            found.setdefault(test.id, new).targets.append(target.id)
    return list(found.values())


def reasons_to_fail(result: Result, kinds: Sequence[str]) -> list[str]:
    """Say why the gate fails. One that could not look must not pass, so an empty judging fails too.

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
