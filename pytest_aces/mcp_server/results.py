"""What the tools return. Each result is short, worst first, and says what would help most next."""

from __future__ import annotations

from dataclasses import dataclass, field

#: Of findings, and of the lines of a diff.
PAGE, DIFF_PAGE = 8, 200


@dataclass
class ShownFinding:
    kind: str
    #: path:line.
    place: str
    test: str | None
    reason: str
    #: The failing statement, the edit that no test notices, or a test that would.
    details: list[str]
    patch: str | None = None


@dataclass
class Findings:
    #: Whether the tests pass and no finding fails the gate of ``aces check``.
    passed: bool
    summary: str
    findings: list[ShownFinding]
    #: How many more there are. ``show`` with an offset gives them.
    more: int
    notes: list[str]
    next: str


@dataclass
class ShownCandidate:
    name: str
    rank: int
    #: The tests that count and that it fails, the user's own first, each with the message.
    fails: list[str]
    problem: str | None = None


@dataclass
class TargetRanking:
    target: str
    best: str | None
    summary: str
    candidates: list[ShownCandidate]
    #: Inputs on which candidates give different values.
    disagreements: list[str]
    findings: list[ShownFinding]
    more: int
    notes: list[str]
    next: str


@dataclass
class Brief:
    target: str
    #: What to write a candidate from, and what tests need besides. Neither has the body.
    for_candidates: str
    for_tests: str
    next: str


@dataclass
class OpenQuestion:
    #: Pass this to ``answer``.
    subject: str
    question: str
    #: For a test, its source.
    code: str = ""
    #: The competing values, in no telling order.
    options: list[str] = field(default_factory=list)


@dataclass
class Questions:
    questions: list[OpenQuestion]
    next: str


@dataclass
class Shown:
    """One of its first three fields is filled."""

    diff: str | None = None
    ranking: TargetRanking | None = None
    findings: list[ShownFinding] | None = None
    #: Lines of the diff, or findings, that a higher offset gives.
    more: int = 0
    next: str = ""


@dataclass
class Applied:
    report: list[str]
    diff: str
    next: str
