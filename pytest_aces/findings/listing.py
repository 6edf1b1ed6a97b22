"""The verdicts that call for action, as the gate and the reports for CI list them."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

from pytest_aces.vocabulary.result import JudgedTest, Result, Verdict

#: The most urgent comes first.
MEANINGS = {
    Verdict.POSSIBLE_BUG: "The test is probably right, and the code on disk fails it.",
    Verdict.SUSPICIOUS: "The test is probably wrong.",
    Verdict.VACUOUS: "The test never reaches the target, or passes whatever the target returns.",
    Verdict.FLAKY: "The test's outcome changes between identical runs.",
    Verdict.BROKEN: "The test does not compile, import or set up.",
    Verdict.UNDECIDED: "There is too little evidence to tell whether the test is right.",
    Verdict.CONSISTENT: "The test agrees with the best-supported behaviour.",
}
_ONLY_ON_REQUEST = (Verdict.UNDECIDED, Verdict.CONSISTENT)


@dataclass(frozen=True)
class Finding:
    verdict: Verdict
    test: JudgedTest
    #: Each target for which the test has this verdict.
    targets: list[str]
    #: Whether it turns the run red.
    fails: bool

    @property
    def line(self) -> int:
        return self.test.failure_line or self.test.line

    @property
    def evidence(self) -> list[str]:
        """The failing statement and its message, as pytest would show them."""
        test = self.test
        lines = [f"> {test.statement}"] if test.statement else []
        return lines + ([f"E {test.failure}  (on {test.failure_on})"] if test.failure else [])


def findings_of(result: Result, fail_on: Collection[str] = ()) -> list[Finding]:
    """One for each test and verdict: first those that fail the run, last those accepted."""
    found: dict[tuple[str, Verdict], Finding] = {}
    for target in result.targets:
        for test in target.tests:
            if not (verdict := test.verdict):
                continue
            if verdict.value in fail_on or verdict not in _ONLY_ON_REQUEST:
                fails = verdict.value in fail_on and test.accepted is None
                finding = found.setdefault((test.id, verdict), Finding(verdict, test, [], fails))
                finding.targets.append(target.id)
    return sorted(found.values(), key=_urgency)


def _urgency(finding: Finding) -> tuple[object, ...]:
    test, verdict = finding.test, list(MEANINGS).index(finding.verdict)
    return not finding.fails, test.accepted is not None, verdict, test.path, test.line, test.id
