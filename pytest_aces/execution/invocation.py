"""The pytest run that the workers must reproduce."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pytest_aces.core.matrix import Cell
from pytest_aces.execution.monitor.unpatched import time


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
    #: Whether its command line chose only some of the tests.
    is_partial: bool = False
    #: In nanoseconds. A file that has changed since then was written by that run.
    started: int = field(default_factory=time.time_ns)

    @classmethod
    def whole_suite(cls, root: Path, args: Sequence[str] = ()) -> Invocation:
        """Return ``python -m pytest`` in the rootdir, for commands that have no run to go by."""
        return cls(root, root, list(args), [str(root), *sys.path[1:]], dict(os.environ))
