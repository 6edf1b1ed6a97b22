"""The pytest run that the workers must reproduce."""

from __future__ import annotations

import os
import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_aces.core.matrix import Cell
from pytest_aces.execution.monitor.unpatched import time

if TYPE_CHECKING:
    import pytest


@dataclass
class Scouted:
    """What the user's own run has shown of a change."""

    #: The tests that ran a changed function, or started a process that may have.
    tests: set[str] = field(default_factory=set)
    #: The changed files of code that were imported.
    imported: set[str] = field(default_factory=set)

    def with_report(self, report: pytest.TestReport) -> Scouted | None:
        """Add what the scout wrote on a report. Return None once any test has gone unscouted."""
        if report.when == "teardown":
            if (seen := getattr(report, "aces_scouted", None)) is None:
                return None
            is_wanted, imported = seen
            self.imported.update(imported)
            self.tests.update([report.nodeid] if is_wanted else [])
        return self


@dataclass(frozen=True)
class Invocation:
    root: Path
    cwd: Path
    #: Without our own flags.
    args: list[str]
    #: These two as they were before any conftest ran.
    sys_path: list[str]
    environ: dict[str, str]
    #: What the user's tests did in that run, where they ran.
    plain: dict[str, Cell] = field(default_factory=dict)
    #: Those that failed there at first, and were run again by a plugin.
    retried: Collection[str] = ()
    #: Whether look-ups were compiled into the changed functions in that run, and what they showed.
    has_look_ups: bool = False
    scouted: Scouted | None = None
    #: Whether its command line chose only some of the tests.
    is_partial: bool = False
    #: In nanoseconds. A file that has changed since then was written by that run.
    started: int = field(default_factory=time.time_ns)

    @classmethod
    def whole_suite(cls, root: Path, args: Sequence[str] = ()) -> Invocation:
        """Return ``python -m pytest`` in the rootdir, for commands that have no run to go by."""
        return cls(root, root, list(args), [str(root), *sys.path[1:]], dict(os.environ))
