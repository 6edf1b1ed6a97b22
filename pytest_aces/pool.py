"""The public names for the ``pytest_aces_candidates`` hook."""

from pytest_aces.candidates.pool import Candidate, Pool
from pytest_aces.vocabulary.target import Target

__all__ = ["Candidate", "Pool", "Target"]
