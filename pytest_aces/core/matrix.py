"""What execution hands to scoring: the outcome of each test on each candidate."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum

#: The name of the candidate that is the code on disk.
CURRENT = "current"
#: How the name starts of a candidate that we made out of another. It is no witness of its own.
DERIVED = "smallest_"
#: How the detail starts of a cell that is no evidence, since it needs what only one patch has.
NEEDS_AUTHOR = "needs its author's"
#: The key of the error that a caller gets where a patch has taken a name or a parameter away.
REMOVED = "removed"


class Outcome(str, Enum):
    PASSED = "passed"
    FAILED = "failed"
    ERROR = "error"
    TIMEOUT = "timeout"
    CRASHED = "crashed"
    SKIPPED = "skipped"
    NOT_RUN = "not-run"

    def __str__(self) -> str:
        return self.value

    @property
    def is_failure(self) -> bool:
        return self not in (Outcome.PASSED, Outcome.SKIPPED, Outcome.NOT_RUN)


@dataclass(frozen=True, slots=True)
class Cell:
    outcome: Outcome
    #: One line on why it did not pass, such as ``NameError: name 'x' is not defined``.
    detail: str = ""
    #: Whether the exception came from the test's own code, and was no failed check.
    own_fault: bool = False
    #: Whether the test is marked xfail and did fail. Its outcome is then ``skipped``.
    xfailed: bool = False
    seconds: float = 0.0
    #: Where in the test's file it failed, or 0.
    line: int = 0


@dataclass(frozen=True)
class Column:
    """One test."""

    id: str
    anchor: bool
    #: Relative to the rootdir.
    path: str = ""
    line: int = 1
    #: Why it is known to check nothing, or to change its mind. It then has no vote.
    vacuous: str | None = None
    flaky: str | None = None
    #: Why it is known to check little. It keeps its vote.
    weak: str | None = None
    #: Why it is set aside, though it may be a good test. It has no vote, and is not accused.
    excused: str | None = None
    #: For a patch's test: the patches that have it, and its text from ``line`` on.
    authors: Sequence[str] = ()
    code: str = ""

    @property
    def has_vote(self) -> bool:
        return not (self.vacuous or self.flaky or self.excused)


@dataclass(frozen=True)
class Row:
    """One candidate. Identical candidates each have a row."""

    name: str
    cells: tuple[Cell, ...]
    #: The definition, with what it brings along. For a patch, the diff of its code.
    code: str = ""
    #: Why it could not run at all. Every cell is then ``not-run``.
    problem: str | None = None
    #: Of the target's file with this candidate spliced in.
    digest: str | None = None
    #: Whether it is a patch with a finding that lowers its rank.
    is_marked_down: bool = False
    #: How many of a model's answers it contradicts.
    contradictions: int = 0
    #: The model that wrote it, where its file says.
    writer: str = ""
    #: For a patch: the files, functions, lines and names of its new code.
    traits: Sequence[str] = ()


@dataclass(frozen=True, slots=True)
class Value:
    """What one call returned or raised."""

    #: Equal for values that count as the same.
    key: str
    #: For people: ``1.5``, or the name of the exception.
    text: str
    raised: bool = False


@dataclass(frozen=True)
class Call:
    """One input of the target, and what each candidate makes of it."""

    #: For people: ``median([1, 2])``.
    text: str
    #: The columns that pass this input. A probe has none.
    columns: tuple[int, ...]
    #: One for each row; None where it is not known.
    values: tuple[Value | None, ...]
    #: What an example in the target's docstring says that it gives.
    documented: Value | None = None


@dataclass(frozen=True)
class Matrix:
    target: str
    columns: tuple[Column, ...]
    rows: tuple[Row, ...]
    calls: tuple[Call, ...] = ()
    #: Sentences that the user should read beside the result.
    notes: tuple[str, ...] = field(default=())
