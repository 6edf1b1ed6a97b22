"""What we ask of a worker. Paths are relative to the rootdir."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pytest_aces.core.target import Target
from pytest_aces.execution.selection import Selection, Turn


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
    #: PYTHONHASHSEED, if the user has set it.
    hash_seed: str | None
    memory: int
    contain: bool
    allow_write: list[str]
    allow_network: bool | list[str]
    allow_env: list[str]


@dataclass(frozen=True)
class Assignment:
    """What a worker is told when it starts."""

    setup: Setup
    #: Where its tests run: the project, or its private copy.
    root: str
    #: The top of the project's repository.
    top: str
    #: As ``Plan.stand_ins``.
    stand_ins: dict[str, list[str]]
    #: Whether pytest starts only once the job is known, since the overlay may change how it does.
    starts_late: bool = False
    #: Whether it forks before pytest's plugins are configured, since one of them starts a thread.
    forks_early: bool = False


@dataclass(frozen=True)
class Limits:
    """In seconds."""

    test: float
    #: In place of ``test``, for particular tests.
    by_test: Mapping[str, float] = field(default_factory=dict)
    #: For pytest to start, and for each file to be imported.
    start: float = 60.0
    #: More for a test while it sets up a fixture that tests share.
    fixture: float = 0.0

    def of(self, test: str) -> float:
        return self.by_test.get(test, self.test)


@dataclass(frozen=True)
class Job(Selection):
    """Some tests on one version of the project, and how to run them. Only the engine makes one."""

    #: Note the functions that each test runs, and the state that it leaves changed.
    trace: bool = False
    #: With ``trace``, note only the functions of these files. None means all. The engine sets it.
    traced: Sequence[str] | None = None
    #: With ``trace``, note each statement that runs in these functions. ``*`` is all of them.
    statements_of: Sequence[str] = ()
    #: Note where each test is defined and what its parameters are.
    identify: bool = False
    #: Leave the remaining tests once one has not passed.
    stop_at_failure: bool = False
    #: Note this target's calls. That can change outcomes, so they are never used.
    record: Target | None = None
    #: Format each failure as pytest would.
    explain: bool = False
    #: A word that the overlay's code can ask for, so that it is compiled once for several rows.
    variant: str = ""
    #: Tells apart runs that are meant to be repeats, and seeds them.
    seed: int = 0
    #: Run these, and not each test once.
    turns: Sequence[Turn] = ()

    #: Use the reference path: a fresh interpreter, and no fork.
    fresh: bool = False
    #: Run in a private copy of the project. The engine sets this wherever it is needed.
    in_copy: bool = False
    #: With ``trace``, use a trace function in place of look-ups.
    by_lines: bool = False
    #: Whether it may do on this machine what the user's own run does. Only the engine sets this.
    is_open: bool = False
    #: What earlier jobs asked for and may safely have, each as a kind and a subject: a ``port`` for
    #: a server of their own, the port or socket of a test ``database``, the ``variable`` with its
    #: password, and a ``copy`` of something that the private copy only links to.
    grants: frozenset[tuple[str, str]] = field(default=frozenset(), repr=False)
    #: How many more times it may ask for some. Tests that pick a port by chance would never stop.
    may_ask: int = field(default=4, repr=False)
    #: These two come from earlier runs, and the engine fills them in.
    limits: Limits | None = field(default=None, repr=False)
    preload: Sequence[str] = field(default=(), repr=False)

    @classmethod
    def of(cls, chosen: Selection, **fields: Any) -> Job:
        return cls(**{**vars(chosen), **fields})
