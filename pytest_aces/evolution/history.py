"""What an evolution leaves in the pool for later results."""

from __future__ import annotations

from pytest_aces.pool import Pool
from pytest_aces.result import TargetResult


def add_history(pool: Pool, result: TargetResult) -> None:
    """Fill in ``result.evolution``."""
