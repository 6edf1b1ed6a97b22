"""Where a target's evolved candidates came from."""

from __future__ import annotations

from collections.abc import Iterator

from pytest_aces.result import TargetResult


def lines(target: TargetResult, *, verbose: bool) -> Iterator[str]:
    yield from ()
