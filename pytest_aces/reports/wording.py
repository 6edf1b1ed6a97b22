"""The parts of a finding that several reports show alike."""

from __future__ import annotations

from pytest_aces.vocabulary.findings import Finding
from pytest_aces.vocabulary.node_id import NodeId


def title(finding: Finding) -> str:
    """The test's name, or the function's."""
    subject = finding.test or next(iter(finding.targets), finding.path)
    return NodeId.parse(subject).name.removesuffix("::")


def changed_lines(finding: Finding) -> list[str]:
    """What its mutant removes and adds, without the diff's headers and context."""
    return [line for line in (finding.mutant or "").split("\n")[2:] if line[:1] in ("+", "-")]


def details(finding: Finding) -> list[str]:
    """All that goes with its reason, line by line."""
    suggestion = finding.suggestion.rstrip("\n").split("\n") if finding.suggestion else []
    return [*finding.evidence, *changed_lines(finding), *suggestion]
