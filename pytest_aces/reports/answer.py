"""A result's headline, and all that needs attention in it, in order. Outputs only draw these."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import pytest

from pytest_aces.core.advice import BETTER, KEEP, advice_on
from pytest_aces.core.findings import (
    DISPUTED,
    MILD,
    NOT_JUDGED,
    REMEDIES,
    Finding,
    Omission,
)
from pytest_aces.core.gate import findings_of, reasons_to_fail
from pytest_aces.core.result import Result, TargetResult
from pytest_aces.core.target import FOLDER, PROJECT
from pytest_aces.core.wording import command, count
from pytest_aces.reports.wording import accepting, fixing, offered_tests, reason, title

FAILING, ACCEPT = "failing", "Or accept it"
_CAUSES: dict[int, str] = {
    pytest.ExitCode.INTERRUPTED: "it was interrupted",
    pytest.ExitCode.NO_TESTS_COLLECTED: "pytest found no tests",
}


@dataclass
class Item:
    """A finding, a failing test, a piece of advice, or something that was not judged."""

    kind: str
    subject: str
    text: str
    #: By what each does.
    commands: dict[str, str] = field(default_factory=dict)
    remedy: str = ""
    #: Whether it turns the run red.
    fails: bool = False
    #: The target that it is about, if that has a result.
    target: str | None = None
    finding: Finding | None = None


def headline(result: Result, quote: Callable[[str], str] = str) -> str:
    """Return the answer in a sentence or two. It says "fails" just when the exit status is not 0.

    ``quote`` gets the part that has names from the user's project.
    """
    run, lead = "The check" if result.change else "The run", _lead(result, quote)
    if result.status:
        return f"{run} fails{_why_it_fails(result)}. {lead}".rstrip()
    if lead and not (result.change or result.problems):
        return lead
    if result.problems:
        return f"{run} passes, but judging could not finish. {lead}".rstrip()
    if not (result.targets or result.change or result.mutants or result.findings):
        return "There is nothing to judge."
    accepted = [finding.accepted is not None for finding in findings(result)]
    new = f"{count(accepted.count(False), 'finding')} to look at"
    rest = f" but {sum(accepted)} accepted" if any(accepted) else ""
    return f"{run} passes, with {f'no findings{rest}' if all(accepted) else new}. {lead}".rstrip()


def _why_it_fails(result: Result) -> str:
    gate = reasons_to_fail(result, result.fail_on)
    if gate and not (result.change or result.failing):
        return f" because of --aces-fail-on: {', '.join(gate)}"
    tests = sum("::" in test for test in result.failing)
    files = len(result.failing) - tests
    reasons = [f"{count(files, 'file')} of tests cannot be collected"] if files else []
    reasons += [count(tests, "failing test")] if tests else []
    reasons += gate or (["judging could not finish"] if result.problems else [])
    other = _CAUSES.get(result.status, f"pytest exits with {result.status}, as its output explains")
    return f": {', '.join(reasons) or other}"


def _lead(result: Result, quote: Callable[[str], str]) -> str:
    advice = [advice for target in result.targets if (advice := advice_on(target)).kind]
    if len(advice) == 1:
        return quote(advice[0].headline)
    better = sum(each.kind == BETTER for each in advice)
    return f"There is a better candidate for {count(better, 'function')}." if better else ""


def findings(result: Result) -> list[Finding]:
    """Return first those that fail the gate, then the others by urgency, last those accepted."""
    return findings_of(result, result.fail_on)


def attention(result: Result) -> list[Item]:
    """Return what fails the run, then the advice, and then the other findings and omissions."""
    is_gated = bool(result.status and result.fail_on)
    items = [
        Item(FAILING, test, message, {"Run it": command("pytest", test)}, fails=True)
        for test, message in result.failing.items()
    ]
    items += (Item(NOT_JUDGED, "", problem, fails=is_gated) for problem in result.problems)
    for target in result.targets:
        if (advice := advice_on(target)).kind not in (None, KEEP):
            subject = "The comparison" if target.id == PROJECT.id else target.id
            items.append(Item(advice.kind, subject, advice.text, advice.commands, target=target.id))
    items += (about(finding, result) for finding in findings(result) if finding.accepted is None)
    items += _omissions(result)
    return sorted(items, key=lambda item: (not item.fails, not item.fails and item.kind in MILD))


def about(finding: Finding, result: Result) -> Item:
    names = [PROJECT.id] if finding.patch else finding.targets
    target = next((target for target in result.targets if target.id in names), None)
    test = next((t for t in target.tests if t.id == finding.test), None) if target else None
    commands = fixing(finding) | {offer.label: offer.command for offer in offered_tests(finding)}
    if target and test and finding.kind in ("possible-bug", "suspicious", DISPUTED):
        label = "Settle it" if finding.kind == DISPUTED else "Confirm it"
        commands[label] = command("aces", "review", target.id)
    if target and test and test.failure_on:
        commands["Reproduce"] = f"{reproducing(test.failure_on)} {selecting(target, test.id)}"
    fails = finding.fails(result.fail_on)
    if (fails or not commands) and not finding.patch:
        commands[ACCEPT] = accepting(finding)
    return Item(
        finding.kind,
        title(finding),
        reason(finding),
        commands,
        REMEDIES[finding.kind],
        fails,
        target.id if target else None,
        finding,
    )


def reproducing(candidate: str) -> str:
    return command("pytest", f"--aces-candidate={candidate}")


def selecting(target: TargetResult, test: str) -> str:
    """Return the arguments that select a test. A pool's test tells its target by where it lies."""
    return command(
        *([f"--aces-target={target.id}"] if not test.startswith(f"{FOLDER}/") else []), test
    )


def _omissions(result: Result) -> Iterator[Item]:
    for target in result.targets:
        subject = "The comparison" if target.id == PROJECT.id else target.id
        unfit = [candidate.problem for candidate in target.candidates if candidate.problem]
        lacking = [note for note in target.notes if isinstance(note, Omission)]
        for text in dict.fromkeys([*unfit, *(lacking if target.complete else target.notes)]):
            yield Item(NOT_JUDGED, subject, text, target=target.id)
    warnings = {warning for target in result.targets for warning in target.warnings}
    for note in result.notes:
        if note in warnings or isinstance(note, Omission):
            yield Item(NOT_JUDGED, "", note)
