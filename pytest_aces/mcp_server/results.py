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
    remedy: str
    patch: str | None = None


@dataclass(kw_only=True)
class ToolResult:
    #: The project's folder, in the worktree that this is about.
    folder: str = ""
    #: While this is set, the work goes on and the result is empty. ``wait`` takes it.
    running: str | None = None
    next: str = ""


@dataclass
class Findings(ToolResult):
    #: Whether the tests pass and no finding fails the gate of ``aces check``.
    passed: bool = False
    headline: str = ""
    summary: str = ""
    findings: list[ShownFinding] = field(default_factory=list)
    #: How many more there are. ``show`` with an offset gives them.
    more: int = 0
    notes: list[str] = field(default_factory=list)
    #: The other worktrees that have changes, which this check did not look at.
    other_worktrees: list[str] = field(default_factory=list)


@dataclass
class HandedIn(ToolResult):
    #: Whether a test tells the two versions of the code apart.
    is_witness: bool = False
    #: What each test did on both.
    report: list[str] = field(default_factory=list)


@dataclass
class ShownCandidate:
    name: str
    rank: int
    #: The tests that count and that it fails, the user's own first, each with the message.
    fails: list[str]
    problem: str | None = None


@dataclass
class TargetRanking(ToolResult):
    target: str = ""
    best: str | None = None
    summary: str = ""
    candidates: list[ShownCandidate] = field(default_factory=list)
    #: Inputs on which candidates give different values.
    disagreements: list[str] = field(default_factory=list)
    findings: list[ShownFinding] = field(default_factory=list)
    more: int = 0
    notes: list[str] = field(default_factory=list)


@dataclass
class Brief(ToolResult):
    target: str = ""
    #: What to write a candidate from, and what tests need besides. Neither has the body.
    for_candidates: str = ""
    for_tests: str = ""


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
class Questions(ToolResult):
    questions: list[OpenQuestion] = field(default_factory=list)


@dataclass
class Shown(ToolResult):
    """One of its first three fields is filled."""

    diff: str | None = None
    ranking: TargetRanking | None = None
    findings: list[ShownFinding] | None = None
    #: Lines of the diff, or findings, that a higher offset gives.
    more: int = 0


@dataclass
class Applied(ToolResult):
    report: list[str] = field(default_factory=list)
    diff: str = ""
