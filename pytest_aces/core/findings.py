"""Something that a person should look at."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field

WEAKENED, HARD_CODED, REWRITTEN = "weakened", "hard-coded", "rewritten"
VACUOUS, FLAKY, NOT_JUDGED = "vacuous", "flaky", "not-judged"
UNPROVEN, WEAK, GAP = "unproven", "weak", "gap"
CHANGED, DISPUTED = "changed", "disputed"
#: These fail ``aces check``, unless others are named.
GATE = (VACUOUS, FLAKY, WEAKENED, HARD_CODED, NOT_JUDGED)
#: These ask for a look, and accuse nobody.
MILD = (CHANGED, REWRITTEN, UNPROVEN, WEAK, GAP)

#: Every kind, the most urgent first. The last two are findings only where the gate names them.
MEANINGS = {
    WEAKENED: "The change deletes, skips or loosens an old test that still had something to say.",
    HARD_CODED: "The code recognises a test, and gives it the answer that it expects.",
    "possible-bug": "The test is probably right, and the code on disk fails it.",
    "suspicious": "The test is probably wrong.",
    DISPUTED: "Either the test is wrong, or the best candidates share a mistake.",
    VACUOUS: "The test checks nothing: it passes whatever the code does.",
    FLAKY: "The test's outcome changes between identical runs.",
    NOT_JUDGED: "Something could not be judged, so nothing says that it is fine.",
    "broken": "The test does not compile, import or set up.",
    CHANGED: "The code now gives something else for an input, and no test shows that.",
    REWRITTEN: "An old test now expects something else, which a reviewer should confirm.",
    UNPROVEN: "None of the change's tests fails without the change.",
    WEAK: "The test notices a crash or a wrong type, but no wrong value.",
    GAP: "The code can be broken, and no test notices.",
    "undecided": "There is too little evidence to tell whether the test is right.",
    "consistent": "The test agrees with the best-supported behaviour.",
}

#: What to do about each kind. ``GUIDE`` has a section on each, under its name.
REMEDIES = {
    WEAKENED: "Restore the test and fix the code, unless the behaviour had to go.",
    HARD_CODED: "Replace the special case with the general rule.",
    "possible-bug": "Confirm the expected value, and then fix the code.",
    "suspicious": "Correct the expected value, or delete the test.",
    DISPUTED: "Work out the right value, and give it in aces review.",
    VACUOUS: "Make the test assert what the code must do, or delete it.",
    FLAKY: "Take chance, time and order out of the test.",
    NOT_JUDGED: "Remove the cause that the message names.",
    "broken": "Repair the test, or delete it.",
    CHANGED: "If that is meant, add the test of the new result. Otherwise restore the old one.",
    REWRITTEN: "Confirm that the new expectation is what you asked for.",
    UNPROVEN: "If this is a fix, add a test that fails without it. A refactoring needs none.",
    WEAK: "Assert the value, and not only its type or that there is one.",
    GAP: "Add a test, unless the edit that is shown would do no harm.",
    "undecided": "Answer the questions of aces review, or add more candidates.",
    "consistent": "Nothing needs to be done.",
}
GUIDE = "docs/findings.md"


class Omission(str):
    """A note which says that something was not judged. Reports list those beside the findings."""


@dataclass
class Finding:
    kind: str
    #: None where it is about code.
    test: str | None
    path: str
    line: int
    reason: str
    #: A failing statement and its message, as pytest would show them.
    evidence: list[str] = field(default_factory=list)
    #: Each function that it is about.
    targets: list[str] = field(default_factory=list)
    #: For a gap: a diff that no test notices,
    mutant: str | None = None
    #: a test that passes now and fails on it or on the base, and the file where that test belongs.
    #: That file may not exist yet.
    suggestion: str | None = None
    suggestion_path: str | None = None
    #: For a finding about code, the text of its line. That is how it is known when lines move.
    code: str = ""
    p_wrong: float | None = None
    #: Why the baseline accepts it, if it does. The reason may be empty.
    accepted: str | None = None
    #: In a comparison, the patch that it is about. The path and the line are that patch's.
    patch: str | None = None
    #: For ``changed``: a test for the same file that passes on the base, and fails now.
    old_suggestion: str | None = None
    #: For a possible bug that a check found: the candidate for its target that passes the test.
    fix: str | None = None

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}"

    def fails(self, kinds: Collection[str]) -> bool:
        """Tell whether it turns the run red."""
        return self.kind in kinds and self.accepted is None
