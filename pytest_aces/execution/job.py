"""What we ask of a worker, and what comes back. Paths are relative to the rootdir."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum
from typing import Any, NamedTuple

from pytest_aces.matrix import Cell


@dataclass(frozen=True)
class Setup:
    """What holds for every job of a run."""

    root: str
    cwd: str
    #: pytest's command line, as the user gave it.
    args: list[str]
    #: These two as they were before any conftest ran.
    sys_path: list[str]
    environ: dict[str, str]
    #: The targets' files.
    targets: list[str]
    memory: int
    contain: bool
    allow_write: list[str]
    allow_network: bool
    allow_env: list[str]


class Kind(str, Enum):
    #: The user's own tests.
    SUITE = "suite"
    POOL = "pool"
    DOCTEST = "doctest"
    #: No tests: call the target on given inputs.
    REPLAY = "replay"


@dataclass(frozen=True)
class Job:
    """Some tests on one version of the code, in one process if all goes well."""

    kind: Kind
    #: The bytes to import in place of each file.
    sources: dict[str, bytes] = field(default_factory=dict)
    #: The files to collect. For the suite, None is all that the command line selects.
    files: list[str] | None = None
    #: The tests to run, or None for all that are collected.
    only: list[str] | None = None
    skip: list[str] = field(default_factory=list)
    #: The folder whose fixtures pool tests get.
    home: str = "."
    #: The id of the target, where the job needs it.
    target: str = ""
    docstring: str = ""

    #: Note the lines of these files that each test runs. ``**`` is the whole project.
    trace: list[str] = field(default_factory=list)
    #: Note the target's calls. The outcomes of such a job are never used.
    record: bool = False
    #: Format each failure as pytest would.
    explain: bool = False
    #: For a replay: the module's name, ``sys.path`` and the inputs.
    replay: dict[str, Any] = field(default_factory=dict)
    #: Tells apart runs that are meant to be repeats, and seeds them.
    seed: int = 0

    #: Seconds for a test, for particular tests, and for starting up or importing a file.
    limit: float = 10.0
    limits: dict[str, float] = field(default_factory=dict)
    import_limit: float = 60.0
    #: More seconds for a test while it sets up a fixture that tests share.
    allowance: float = 0.0
    #: Leave the remaining tests once one has timed out.
    stop_at_timeout: bool = False
    fork: bool = True
    #: Installed modules that the project's code will import.
    preload: list[str] = field(default_factory=list)


class Collected(NamedTuple):
    path: str
    line: int
    #: Whether it has the ``aces_generated`` marker.
    is_marked: bool


@dataclass
class Report:
    #: Each test that was collected, in order, whether or not it was run.
    tests: dict[str, Collected] = field(default_factory=dict)
    cells: dict[str, Cell] = field(default_factory=dict)
    #: Folders, files and classes that could not be collected. ``""`` is pytest itself not starting.
    uncollected: dict[str, Cell] = field(default_factory=dict)
    #: More about a test: ``tripped``, ``blocked``, ``lines``, ``calls`` or ``explanation``.
    extras: dict[str, dict[str, Any]] = field(default_factory=dict)
    #: More about the job: ``loaded``, ``shared``, ``modules``, ``startup`` and so on.
    facts: dict[str, Any] = field(default_factory=dict)
    #: What the outcomes depend on; see ``stamps``.
    inputs: set[str] = field(default_factory=set)

    def extra(self, test: str, name: str) -> Any:
        return self.extras.get(test, {}).get(name)

    def update(self, other: Report) -> None:
        self.tests.update(other.tests)
        self.cells.update(other.cells)
        self.uncollected.update(other.uncollected)
        for test in other.cells.keys() - other.extras.keys():
            self.extras.pop(test, None)
        self.extras.update(other.extras)
        self.facts.update(other.facts)
        self.inputs |= other.inputs

    def subject(self, test: str, path: str) -> str:
        """What its cell and extras are filed under: the test, or what kept it from being found."""
        if test not in self.cells:
            for failed in self.uncollected:
                is_in_class = "::" in failed and f"{test}::".startswith(failed + "::")
                if is_in_class or failed in ("", ".", path) or path.startswith(failed + "/"):
                    return failed
        return test

    def cell(self, test: str, path: str) -> Cell | None:
        subject = self.subject(test, path)
        return self.cells.get(subject) or self.uncollected.get(subject)
