"""Which tests to run, and on what. Paths are relative to the rootdir."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from pytest_aces.core.overlay import Overlay
from pytest_aces.core.target import Target

if TYPE_CHECKING:
    from pytest_aces.execution.report import Report


@dataclass(frozen=True)
class Suite:
    """The tests that the user's command line selects."""

    #: Collect only these files. None means all.
    files: Sequence[str] | None = None
    #: Collect them whatever paths and ``-k`` the user gave. ``-m`` and ``--deselect`` still hold.
    is_forced: bool = False


@dataclass(frozen=True)
class Outside:
    """Test files from outside the suite. They run as if they lay in ``home``, with its fixtures."""

    files: Sequence[str]
    home: str


@dataclass(frozen=True)
class Doctest:
    """The examples in this docstring, whatever docstring the overlay gives the target."""

    target: Target
    docstring: str


@dataclass(frozen=True)
class Replay:
    """No tests: call the target on these inputs."""

    target: Target
    #: How the tests imported it.
    module: str
    sys_path: Sequence[str]
    inputs: Sequence[str]
    #: For all the calls together.
    seconds: float


@dataclass(frozen=True)
class Swap:
    """Another body for a function, which is put in after its module has been imported."""

    path: str
    #: The name of its class, if it has one.
    owner: str
    name: str
    #: The whole definition as it would stand in the file, and the line on which that starts.
    text: str
    line: int

    def is_rival_of(self, other: Swap) -> bool:
        return (self.path, self.line) == (other.path, other.line)


@dataclass(frozen=True)
class Turn:
    """One of several runs in the same process, which share the imports and the session's fixtures.

    A turn may meet what earlier ones left behind. So it can show that a test notices something,
    but that a test notices nothing has to be confirmed in a process of its own.
    """

    #: In the order in which they run. The id of a function stands for all its cases.
    tests: Sequence[str]
    #: As in ``Job``.
    variant: str = ""
    seed: int = 0
    #: With this it ends at its first failure, and counts only if that test then passes without it.
    swap: Swap | None = None
    #: Whether its tests only watch, so that a failure neither ends it nor spoils it.
    only_watches: bool = False
    #: Whether to leave out the tests that have failed in an earlier turn.
    spares_failed: bool = False
    #: Whether the clock is put forward by more than a year.
    is_later: bool = False


@dataclass(frozen=True)
class Selection:
    """Some tests on one version of the project. They run in one process if all goes well."""

    tests: Suite | Outside | Doctest | Replay = field(default_factory=Suite)
    overlay: Overlay = field(default_factory=Overlay)
    #: The tests to run, or None for all that are collected.
    only: Sequence[str] | None = None
    #: Tests not to run, and files not to import.
    skip: Sequence[str] = ()
    #: The ids that an earlier run gave the tests, in case they change from run to run.
    known: Sequence[str] = ()
    #: Whether its cells will be shown. A test then always has the tests before it in its process.
    #: Otherwise it goes without them after a crash, or when it must run again in a copy.
    exact: bool = True

    def on(self, overlay: Overlay) -> Selection:
        """Return the same tests, with these files on top."""
        return dataclasses.replace(self, overlay=self.overlay | overlay)

    def just(self, tests: Sequence[str] | None) -> Selection:
        return dataclasses.replace(self, only=tests)


def exact_selection(
    suite: Report, tests: Collection[str], whole_files: Collection[str] = ()
) -> Selection:
    """Select these tests of a survey, and before them each that leaves state for them."""
    if whole_files:
        # A file that could not be imported has no tests to name.
        others = exact_selection(suite, tests)
        files = sorted({*whole_files, *(suite.tests[test].path for test in others.only or ())})
        known = [test for test in others.known if suite.tests[test].path not in whole_files]
        skip = sorted(set(known) - set(others.only or ()))
        return Selection(Suite(files), skip=skip, known=known)

    return _selection(suite, tests, ())


def quick_selection(suite: Report, tests: Collection[str]) -> Selection:
    """Select them for cells that are not shown, without the tests that only add to a registry."""
    return dataclasses.replace(_selection(suite, tests, suite.busy_state), exact=False)


def _selection(suite: Report, tests: Collection[str], ignored: Collection[str]) -> Selection:
    chosen, paths = [], set[str]()
    for test, place in reversed(suite.tests.items()):
        scopes = {scope for name, scope in suite.seen(test).changes if name not in ignored}
        is_needed = (paths and "everywhere" in scopes) or (place.path in paths and "file" in scopes)
        if test in tests or is_needed:
            chosen.append(test)
            paths.add(place.path)
    # pytest imports every file before it runs any test.
    for file in suite.files if paths else ():
        if any(c.scope == "everywhere" and c.name not in ignored for c in suite.seen(file).changes):
            paths.add(file)
    known = [test for test, place in suite.tests.items() if place.path in paths]
    return Selection(Suite(sorted(paths)), only=chosen[::-1], known=known)
