"""Targets, candidates, splicing and the ``.aces`` folder. Knows nothing of pytest or models."""

from pytest_aces.pool.folder import Candidate, Pool
from pytest_aces.pool.target import Target

__all__ = ["Candidate", "Pool", "Target"]
