"""What comes back from a job. Paths are relative to the rootdir."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeVar

from pytest_aces.core.matrix import Cell, Outcome
from pytest_aces.core.node_id import NodeId
from pytest_aces.execution.monitor.monitor import TRIPPED

if TYPE_CHECKING:
    from pytest_aces.execution.values.describe import ValueData
    from pytest_aces.execution.values.record import Record

T = TypeVar("T")

#: The subject for what concerns every test: pytest's start, conftests, and the project's imports.
EVERYTHING = ""
#: The mark of a test that failed, and was then tried again or reported as passed.
OVERRULED = "overruled"
#: The mark of a test that failed for lack of a package, a file, a server or a variable.
UNEQUIPPED = "unequipped"
_BUSY_FROM = 10


class Place(NamedTuple):
    path: str
    line: int
    #: Whether it has the ``aces_generated`` marker.
    is_marked: bool = False
    #: With ``identify``: the ids of its function, and then of its classes and fixtures,
    definitions: tuple[str, ...] = ()
    #: and its parameters or its doctest's examples, written alike in every run.
    parameters: str = ""

    @property
    def is_docstring(self) -> bool:
        """Whether it is a doctest in a Python file. It needs ``identify``."""
        return self.path.endswith(".py") and not self.definitions


class Refused(NamedTuple):
    """Something that containment kept a test from doing."""

    #: The setting that would allow it, if that is known.
    setting: str
    #: The file, the address, the variable or the program. With no setting, the error.
    subject: str
    #: The module or the plugin that wanted it, unless that was the test itself.
    by: str = ""
    #: Whether it lies on another machine, so that no version of the project may reach it.
    is_remote: bool = False
    #: False for what a library met by itself, and may well do without.
    is_certain: bool = True


class StateChange(NamedTuple):
    """Something that a test left changed, for later tests to find."""

    #: What code calls it: a global, an attribute, a fixture or a variable.
    name: str
    #: Who can see it. A cache only saves work, so no test needs it filled.
    scope: Literal["file", "everywhere", "cache"]


@dataclass
class Observations:
    """What was seen of one test, of one file's import, or of ``EVERYTHING``."""

    #: With ``trace``: the ids of the project's functions that ran.
    functions: set[str] = field(default_factory=set)
    #: Each is a function's id, a colon, and the statement's number in ``statements_within``.
    statements: set[str] = field(default_factory=set)
    #: The project's files that were read, other than by importing them.
    files: set[str] = field(default_factory=set)
    changes: set[StateChange] = field(default_factory=set)
    #: The words that the overlay's code passed to ``Journal.mark``, in order.
    marks: list[str] = field(default_factory=list)
    #: The overlay's files that were read as data.
    read: set[str] = field(default_factory=set)
    refused: Refused | None = None
    #: What it had been refused, where it ran again with the rights of the user's own run.
    lacked: Refused | None = None
    #: The variables that it read, in which a stand-in had taken the place of a secret.
    stand_ins: set[str] = field(default_factory=set)
    #: The ``Job.grants`` that it asked for.
    wants: set[tuple[str, str]] = field(default_factory=set)
    #: Whether it had to run again in a copy, and there with ``Job.by_lines``.
    was_moved: bool = False
    needs_lines: bool = False
    #: Those of the functions that ran in a process that it started, or in a shared fixture.
    elsewhere: set[str] = field(default_factory=set)
    #: Whether the project on disk may have been used where the overlay should have been.
    escaped: bool = False
    calls: list[Record] = field(default_factory=list)
    explanation: str = ""

    @property
    def tripped(self) -> bool:
        return TRIPPED in self.marks

    def add(self, other: Observations) -> None:
        self.functions |= other.functions
        self.statements |= other.statements
        self.files |= other.files
        self.changes |= other.changes
        self.marks += [word for word in other.marks if word not in self.marks]
        self.read |= other.read
        self.refused = self.refused or other.refused
        self.lacked = self.lacked or other.lacked
        self.stand_ins |= other.stand_ins
        self.wants |= other.wants
        self.was_moved |= other.was_moved
        self.needs_lines |= other.needs_lines
        self.elsewhere |= other.elsewhere
        self.escaped |= other.escaped


@dataclass
class Conditions:
    """How a job ran."""

    #: Why it took the reference path, if it did.
    why_fresh: str | None = None
    in_copy: bool = False
    protections: list[str] = field(default_factory=list)
    grants: frozenset[tuple[str, str]] = frozenset()
    #: Seconds until the tests were collected, and in the fixtures that they share.
    start_seconds: float = 0.0
    fixture_seconds: float = 0.0
    #: With ``trace``: the installed modules that a warm process could have ready,
    modules: list[str] = field(default_factory=list)
    #: and whether the project changes the environment while it is imported.
    sets_variables: bool = False
    #: With ``trace``: how many modules were loaded once the tests had been collected.
    loaded: int = 0


@dataclass
class Report:
    #: Each test that was collected, in order, whether or not it was run.
    tests: dict[str, Place] = field(default_factory=dict)
    cells: dict[str, Cell] = field(default_factory=dict)
    #: Folders, files and classes that could not be collected, or ``EVERYTHING``.
    uncollected: dict[str, Cell] = field(default_factory=dict)
    #: Every test file that pytest came to, in order.
    files: list[str] = field(default_factory=list)
    observations: dict[str, Observations] = field(default_factory=dict)
    conditions: Conditions = field(default_factory=Conditions)

    #: The overlay's files that were imported or read, or that a program may have read.
    used: set[str] = field(default_factory=set)
    #: Those of which an installed copy was imported.
    copied: set[str] = field(default_factory=set)
    #: The project's files that were loaded before any overlay could be.
    early: set[str] = field(default_factory=set)
    #: With ``trace``: the project's files that were imported.
    imported: set[str] = field(default_factory=set)
    #: For a survey, whether it left out the tests that run no changed function.
    is_narrow: bool = False
    #: The functions whose statements were noted.
    statements_of: frozenset[str] = frozenset()
    #: With ``record``: the target's module, and the ``sys.path`` that it was found on.
    recorded_module: tuple[str, list[str]] | None = None
    #: For a replay, one for each input.
    values: list[ValueData | None] = field(default_factory=list)
    #: For each turn that was finished: its cells, marks, refusals and sightings.
    turns: list[Report] = field(default_factory=list)
    #: In a turn: what the overlay's code has sent as ``sighting``, by the number that it gave.
    sightings: dict[int, Any] = field(default_factory=dict)

    #: What libraries were refused in tests that passed all the same, such as a cache of theirs.
    tolerated: set[str] = field(default_factory=set)
    #: Whether something was used that other workers can use too.
    is_shared: bool = False
    #: Whether it was run by this engine, and not taken from an earlier run's cache.
    is_new: bool = False
    #: What the outcomes depend on, by subject, until the cache takes it. See ``inputs``.
    inputs: dict[str, set[str]] = field(default_factory=dict)
    #: The same for the warm process that it was forked from.
    warm_inputs: frozenset[str] = frozenset()

    @property
    def has_escaped(self) -> bool:
        return any(seen.escaped for seen in self.observations.values())

    @property
    def broken(self) -> dict[str, Cell]:
        """What failed to be collected, as against what was skipped."""
        return {path: cell for path, cell in self.uncollected.items() if cell.outcome.is_failure}

    @functools.cached_property
    def busy_state(self) -> set[str]:
        """What test after test changes, such as a registry or a counter. Few tests rely on that."""
        changes = (change for seen in self.observations.values() for change in seen.changes)
        times = Counter(change.name for change in changes if change.scope != "cache")
        return {name for name in times if times[name] > _BUSY_FROM}

    def seen(self, subject: str) -> Observations:
        return self.observations.get(subject) or Observations()

    def around(self, test: str, path: str) -> list[Observations]:
        """Return what was seen of a test, and of the imports that it rests on."""
        subjects = (test, self.subject(test, path), path, EVERYTHING)
        return [seen for subject in subjects if (seen := self.observations.get(subject))]

    def refused(self, test: str, path: str) -> Refused | None:
        """Return what the test, or an import that it rests on, was refused."""
        return next((seen.refused for seen in self.around(test, path) if seen.refused), None)

    def lacked(self, test: str, path: str) -> Refused | None:
        """Return what the test needs and made-up code does not get."""
        return next((seen.lacked for seen in self.around(test, path) if seen.lacked), None)

    def stand_in(self, test: str, path: str) -> Refused | None:
        """Return a variable whose stand-in may be the reason why the test did not pass."""
        cell = self.cell(test, path)
        names = set().union(*(seen.stand_ins for seen in self.around(test, path)))
        if not (cell and names) or cell.outcome is Outcome.PASSED or cell.own_fault:
            return None
        return Refused("allow-env", " ".join(sorted(names)))

    def subject(self, test: str, path: str) -> str:
        """Return what its cell is filed under: the test, or what kept it from being collected."""
        if test not in self.cells:
            for failed in self.uncollected:
                is_in_class = "::" in failed and f"{test}::".startswith(failed + "::")
                if (
                    is_in_class
                    or failed in (EVERYTHING, ".", path)
                    or path.startswith(failed + "/")
                ):
                    return failed
        return test

    def cell(self, test: str, path: str) -> Cell | None:
        subject = self.subject(test, path)
        return self.cells.get(subject) or self.uncollected.get(subject)

    def extend(self, later: Report) -> None:
        """Add what a later process found of the tests that this one did not finish."""
        for subject, seen in later.observations.items():
            if subject not in self.cells:
                self.observations.setdefault(subject, seen).add(seen)
        for subject, names in later.inputs.items():
            self.inputs.setdefault(subject, set()).update(names)
        self.tests.update(later.tests)
        self.cells.update({t: cell for t, cell in later.cells.items() if t not in self.cells})
        self.uncollected.update(later.uncollected)
        self.files = list(dict.fromkeys(self.files + later.files))
        self.used |= later.used
        self.copied |= later.copied
        self.early |= later.early
        self.imported |= later.imported
        self.recorded_module = self.recorded_module or later.recorded_module
        self.tolerated |= later.tolerated
        self.is_shared |= later.is_shared
        self.warm_inputs |= later.warm_inputs
        self.conditions.grants |= later.conditions.grants

    def supersede(self, later: Report) -> None:
        """Take over what a later process found of the tests that it ran again."""
        for test in later.cells:
            self.cells.pop(test, None)
            self.observations.pop(test, None)
        self.extend(later)
        self.cells = {test: self.cells[test] for test in self.tests if test in self.cells}

    def without(self, files: Collection[str]) -> Report:
        """Return what it says of the other files' tests."""

        def kept(by_subject: dict[str, T]) -> dict[str, T]:
            return {s: v for s, v in by_subject.items() if NodeId.parse(s).path not in files}

        return Report(
            kept(self.tests), kept(self.cells), kept(self.uncollected), [], kept(self.observations)
        )

    def rename(self, ids: Mapping[str, str]) -> None:
        """Give tests the ids that another run gave them."""
        if ids:
            self.tests = {ids.get(test, test): place for test, place in self.tests.items()}
            self.cells = {ids.get(test, test): cell for test, cell in self.cells.items()}
            self.observations = {ids.get(s, s): seen for s, seen in self.observations.items()}
