"""What scoring concludes. Every report is made from this, and the JSON report mirrors it."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum

from pytest_aces.core.findings import DISPUTED, Finding
from pytest_aces.core.matrix import Matrix, Outcome

#: Below this ``p_right``, the best candidate is wrong twice as often as right.
LOOKS_RIGHT_FROM = 1 / 3
#: Why a file is not judged, where that needs nobody's attention.
PROSE = "It is prose."
#: What puts a patch below first place where no test does.
IDLE, VALUES, LIKENESS = "idle", "values", "likeness"


class Verdict(str, Enum):
    CONSISTENT = "consistent"
    SUSPICIOUS = "suspicious"
    POSSIBLE_BUG = "possible-bug"
    UNDECIDED = "undecided"
    BROKEN = "broken"
    VACUOUS = "vacuous"
    FLAKY = "flaky"

    def __str__(self) -> str:
        return self.value


@dataclass
class RankedCandidate:
    name: str
    #: From 1. Tied candidates share a rank.
    rank: int
    score: float
    #: From 0, in order of rank.
    group: int
    #: How many of the anchors that count, and of the user's answers, it does not pass.
    anchors_failed: int = 0
    #: Why it could not run at all.
    problem: str | None = None
    #: Of the target's file with this candidate spliced in.
    digest: str | None = None
    #: Of the candidate's own file.
    file_digest: str | None = None
    #: What puts a patch below first place where no test does.
    loses_by: str | None = None


@dataclass
class JudgedTest:
    id: str
    anchor: bool
    #: None for an anchor, which is trusted and not judged.
    verdict: Verdict | None
    p_wrong: float | None
    weight: float
    loo_auc: float | None
    reason: str
    path: str = ""
    line: int = 1
    #: How it fails on one telling candidate: the message, the line and the statement there.
    failure_on: str | None = None
    failure: str | None = None
    failure_line: int | None = None
    statement: str | None = None
    #: Of a generated test's definition. An answer holds for as long as this stays the same.
    digest: str | None = None
    #: What the user answered: whether the test is right.
    right: bool | None = None
    #: For a suspicious test, what the candidates in first place return for each of its calls.
    supported: dict[str, str] = field(default_factory=dict)
    #: Why the baseline accepts this finding, if it does. The reason may be empty.
    accepted: str | None = None
    #: Why it is weak, if it is. That is a finding beside its verdict.
    weak: str | None = None
    #: Whether it had no vote, though nothing is wrong with it. The reason says why.
    is_set_aside: bool = False
    #: For a patch's test, the patches that have it. Its id starts with the first, and a colon.
    authors: list[str] = field(default_factory=list)
    #: Whether first place fails it, and its verdict is ``undecided``.
    is_disputed: bool = False

    @property
    def kind(self) -> str:
        """What to call it: ``disputed``, or else its verdict, or ``anchor``."""
        return DISPUTED if self.is_disputed else str(self.verdict or "anchor")

    @property
    def node_id(self) -> str:
        return self.id.removeprefix(f"{self.authors[0]}:") if self.authors else self.id


@dataclass
class Answer:
    value: str
    raised: bool
    candidates: list[str]


@dataclass
class Difference:
    """An input on which groups disagree."""

    call: str
    #: Whether we made the input up, so that no test passes it.
    probe: bool
    #: The best-ranked candidate's answer comes first.
    answers: list[Answer]
    #: Whether an anchor that ``current`` passes makes this call, or the user has answered it.
    is_settled: bool = False


@dataclass
class Ancestry:
    """How one candidate or test of an evolution came about."""

    name: str
    operator: str
    parents: list[str]
    generation: int
    #: The probability that it is right after each generation; None while it was not alive.
    beliefs: list[float | None]


@dataclass
class Evolution:
    #: The candidate that it ended with.
    best: str | None
    stop_reason: str
    candidates: list[Ancestry]
    tests: list[Ancestry]


@dataclass
class ComparedPatch:
    """What a person would choose by, among patches that behave alike."""

    name: str
    files: list[str]
    #: Lines of code, without those of its tests.
    added: int
    removed: int
    #: The tests that it adds or edits.
    tests: int
    findings: list[Finding]
    #: Why its code cannot be imported, if so.
    unimportable: str | None = None


@dataclass
class TargetResult:
    id: str
    method: str
    #: In order of rank.
    candidates: list[RankedCandidate]
    tests: list[JudgedTest]
    #: Each candidate's outcomes, in the order of ``tests``.
    matrix: dict[str, list[Outcome]]
    #: The candidate to take: ``current`` when it shares first place, and None when
    #: first place is a tie between groups or nothing was there to judge by.
    best: str | None = None
    #: The probability that the candidates in first place are right, where it can be estimated.
    p_right: float | None = None
    differences: list[Difference] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    #: False when something that should have counted could not be read. A note says what.
    complete: bool = True
    #: The latest ``aces evolve`` on this target.
    evolution: Evolution | None = None
    #: Where the definition starts, and the digest of its file when it was judged.
    line: int = 1
    source_digest: str = ""
    definition_digest: str = ""
    #: The folder whose fixtures the pool's tests got.
    home: str = "."
    #: Cells that were run this time, and cells that came from the cache.
    executed: int = 0
    cached: int = 0
    #: For the target ``.``, each patch that could run.
    patches: list[ComparedPatch] = field(default_factory=list)
    #: What was wrong with the whole run, such as a file of tests that could not be collected.
    warnings: list[str] = field(default_factory=list)
    #: The digest of each file that holds one of its tests.
    test_files: dict[str, str] = field(default_factory=dict)

    @property
    def is_in_doubt(self) -> bool:
        """Whether even the best candidate may well be wrong."""
        return self.p_right is not None and self.p_right < LOOKS_RIGHT_FROM


@dataclass
class CheckedChange:
    """What was looked at of the change."""

    #: The ref as it was typed, and its merge base with HEAD.
    since: str
    base: str
    code_files: list[str] = field(default_factory=list)
    test_files: list[str] = field(default_factory=list)
    #: The tests that it adds or edits.
    tests: list[str] = field(default_factory=list)
    #: Of those, the ones that fail on the old code,
    fail_without: list[str] = field(default_factory=list)
    #: and the ones that fail there only because a name does not exist yet.
    need_new_names: list[str] = field(default_factory=list)
    #: The old tests that it edits, skips or removes.
    old_tests: list[str] = field(default_factory=list)
    #: Unedited tests that fail on the old code, and pass now.
    fixed: list[str] = field(default_factory=list)
    #: Each changed file that lies outside our reach, and why.
    unjudged_files: dict[str, str] = field(default_factory=dict)
    #: Whether the command line chose only some of the tests.
    is_partial: bool = False
    #: A sentence on each acceptance or looser setting that the change brings, and that was ignored.
    not_honoured: list[str] = field(default_factory=list)
    #: The edited functions on which the old and the new code agreed, and on how many inputs.
    alike: dict[str, int] = field(default_factory=dict)


@dataclass
class Survivor:
    """A mutant that no test noticed."""

    target: str
    line: int
    mutant: str
    #: Whether it is shown as a gap.
    is_shown: bool
    #: On how many inputs it was compared with the code, and whether they differed on one.
    inputs: int
    differs: bool


@dataclass
class MutantCounts:
    #: Those that some test ran on, and those of them that a test noticed.
    tried: int = 0
    caught: int = 0
    #: Those that the budget did not reach.
    left: int = 0
    #: Those that gave no result, as when one was refused a write.
    unclear: int = 0
    #: The statements that got none, such as those that only log or have a pragma.
    skipped: int = 0


@dataclass
class Result:
    targets: list[TargetResult] = field(default_factory=list)
    #: What could not be judged, and why.
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    #: ``fast`` or ``reference``, and for the latter the reason.
    path: str = ""
    #: The protections that were in force in the workers.
    protections: list[str] = field(default_factory=list)
    #: Those that are no verdict. ``findings.listing`` gives them all.
    findings: list[Finding] = field(default_factory=list)
    #: Each untrusted test that is in no target, and why.
    unjudged: dict[str, str] = field(default_factory=dict)
    change: CheckedChange | None = None
    mutants: MutantCounts | None = None
    survivors: list[Survivor] = field(default_factory=list)
    #: The user's own tests that failed in the plain run, each with its message.
    failing: dict[str, str] = field(default_factory=dict)
    #: The kinds of finding that fail the gate, and the exit status of the whole run.
    fail_on: list[str] = field(default_factory=list)
    status: int = 0
    #: The old tests and the functions that were examined, for the baseline. It is in no report.
    examined: set[str] = field(default_factory=set)
    #: The matrix behind each target, for the HTML page. It is no part of the JSON report.
    matrices: dict[str, Matrix] = field(default_factory=dict)
    #: For the page too: the old and the new text of each file that it shows.
    texts: dict[str, tuple[str, str]] = field(default_factory=dict)
