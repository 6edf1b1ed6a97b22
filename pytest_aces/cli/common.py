"""What the commands share: a terminal, and the target that the user means."""

from __future__ import annotations

import sys
from pathlib import Path

from pytest_aces.core.digests import digest
from pytest_aces.core.errors import AcesError
from pytest_aces.core.overlay import Overlay
from pytest_aces.core.result import TargetResult
from pytest_aces.core.source.diffs import overlay_diff
from pytest_aces.core.target import PROJECT, Target
from pytest_aces.pool import Pool, choose_targets
from pytest_aces.reports.screen import Screen


def open_screen() -> Screen:
    from pytest_aces.execution.worker.internals import TerminalWriter

    writer = TerminalWriter(sys.stdout)
    return Screen(writer.line, writer.sep)


def one_target(root: Path, typed: str) -> Target:
    """Find the target that is typed in full, or by its name or file alone where only one pool has
    that.
    """
    if typed == PROJECT.id:
        return PROJECT
    first, *others = choose_targets(root, [typed])
    if others:
        raise AcesError(f"{typed} has {len(others) + 1} pools. Name one, such as {first}.")
    return first


def is_stale(pool: Pool, result: TargetResult) -> bool:
    return digest(pool.source.data) != result.source_digest


def show_diff(screen: Screen, diff: str) -> None:
    for line in diff.split("\n")[:-1]:
        screen.line(line, green=line[:1] == "+", red=line[:1] == "-", cyan=line[:1] == "@")


def show_overlay(screen: Screen, root: Path, overlay: Overlay) -> None:
    show_diff(screen, "".join(f"{line}\n" for line in overlay_diff(root, overlay)))
