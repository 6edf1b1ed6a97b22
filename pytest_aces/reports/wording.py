"""The parts of a result that several reports show alike."""

from __future__ import annotations

from typing import NamedTuple

from pytest_aces.core.digests import digest
from pytest_aces.core.findings import CHANGED, Finding
from pytest_aces.core.matrix import CURRENT
from pytest_aces.core.node_id import NodeId
from pytest_aces.core.result import Difference, Result, TargetResult
from pytest_aces.core.wording import command, count, shortened, some, where_they_differ


class OfferedTest(NamedTuple):
    """A test that a finding suggests, with the command that adds it."""

    about: str
    code: str
    label: str
    command: str


def title(finding: Finding) -> str:
    """Return the test's name, or the function's."""
    subject = finding.test or next(iter(finding.targets), finding.path)
    return NodeId.parse(subject).name.removesuffix("::")


def reason(finding: Finding) -> str:
    return f"In {finding.patch}: {finding.reason}" if finding.patch else finding.reason


def changed_lines(finding: Finding) -> list[str]:
    """Return what its mutant removes and adds, without the diff's headers and context."""
    return [line for line in (finding.mutant or "").split("\n")[2:] if line[:1] in ("+", "-")]


def details(finding: Finding) -> list[str]:
    """Return all that goes with its reason, line by line."""
    lines = [*finding.evidence, *changed_lines(finding)]
    lines += (f"{label}: {text}" for label, text in fixing(finding).items())
    for offer in offered_tests(finding):
        lines += [
            offer.about,
            *offer.code.rstrip("\n").split("\n"),
            f"{offer.label}: {offer.command}",
        ]
    return lines


def offered_tests(finding: Finding) -> list[OfferedTest]:
    """Return the tests that it suggests: one for a gap, and up to two for ``changed``."""
    is_choice = finding.kind == CHANGED
    new = OfferedTest(
        "If the new result is meant, this test confirms it:"
        if is_choice
        else "This test would notice. It pins what the code does now, so confirm the value:",
        finding.suggestion or "",
        "Confirm the new" if is_choice else "Add the test",
        command("aces", "review", f"--add-test={finding.place}"),
    )
    old = OfferedTest(
        "If it is not meant, this test fails until the old result is back:",
        finding.old_suggestion or "",
        "Keep the old",
        command("aces", "review", f"--keep-old={finding.place}"),
    )
    return [offer for offer in (new, old) if offer.code and not finding.patch]


def fixing(finding: Finding) -> dict[str, str]:
    """Return the commands that show and take the candidate that mends a possible bug."""
    if not (finding.fix and finding.targets):
        return {}
    verbs = {"See a fix": "show", "Take it": "apply"}
    return {
        to: command("aces", verb, finding.targets[0], finding.fix) for to, verb in verbs.items()
    }


def accepting(finding: Finding) -> str:
    subject = f"--accept-finding={finding.test or finding.place}"
    return command("aces", "review", subject, "--reason=WHY")


def what_ran(target: TargetResult) -> str:
    anchors = sum(test.anchor for test in target.tests)
    groups = len({candidate.group for candidate in target.candidates if not candidate.problem})
    alike = f" They fall into {count(groups, 'group')} by how they behave."
    return (
        f"{count(len(target.candidates), 'candidate')} ran {count(anchors, 'anchor')} (your own "
        f"tests) and {count(len(target.tests) - anchors, 'generated test')}."
        + (alike if len(target.candidates) > 1 else "")
    )


def describe_difference(difference: Difference, named: int = 2, width: int = 80) -> str:
    """Return up to ``named`` candidates that give one value are named, and more are counted."""
    answers, said = [], set()
    returned = [answer.value for answer in difference.answers[:3] if not answer.raised]
    texts = dict(zip(returned, where_they_differ(returned, 40), strict=True))
    for answer in difference.answers[:3]:
        what = f"raises {answer.value}" if answer.raised else f"gives {texts[answer.value]}"
        what = "gives another value" if what in said else what
        said.add(what)
        names = answer.candidates
        answers.append(f"{what} in {some(names, named) if len(names) <= named else _crowd(names)}")
    probe = " (no test tries this)" if difference.probe else ""
    return f"{shortened(difference.call, width)} {'; '.join(answers)}{probe}"


def _crowd(names: list[str]) -> str:
    return f"{len(names)} candidates" + (f", {CURRENT} among them" if CURRENT in names else "")


def fingerprint(finding: Finding) -> str:
    """Return a name that stays when lines move, so that CI knows a finding from run to run."""
    return digest(ascii(finding.test or (finding.targets, finding.code)).encode())


def failing_tests(result: Result) -> list[str]:
    """Return a line for each of the user's own tests that fails, as pytest's summary has it."""
    return [f"FAILED {test} - {message}" for test, message in result.failing.items()]
