"""The published methods that look only at which candidates pass which tests."""

from __future__ import annotations

import math

import numpy as np

from pytest_aces.scoring.arrays import Bools
from pytest_aces.scoring.evidence import Evidence, Scores
from pytest_aces.scoring.groups import copies, firsts, label_rows


def vote(evidence: Evidence) -> Scores:
    """Return the number of tests passed."""
    return Scores(evidence.passed.sum(axis=1, dtype=np.float64))


def codet(evidence: Evidence) -> Scores:
    """Count tests passed, times the root of how many pass the same ones (arXiv 2207.10397)."""
    passed = evidence.passed
    return Scores(passed.sum(axis=1) * np.sqrt(copies(label_rows(passed))))


def b4(evidence: Evidence) -> Scores:
    """Return the log-probability that a candidate's row is the correct one (Chen et al., ASE 2024).

    Its candidates are then the correct ones, and the tests that it passes the valid ones.
    """
    passed = evidence.passed
    n, m = passed.shape
    labels = label_rows(passed)
    passes = passed.sum(axis=0)

    def support(valid: Bools, correct: int) -> float:
        tests, wrong = int(valid.sum()), n - correct
        return (
            _log_beta(tests, m, 1000, 1)
            + _log_beta(correct, n, 1000, 1)
            + _log_beta(passes[valid].sum() - correct * tests, wrong * tests, 1, 1)
            + _log_beta(passes[~valid].sum(), wrong * (m - tests), 1, 100_000)
        )

    rows = zip(passed[firsts(labels)], np.bincount(labels), strict=True)
    return Scores(np.array([support(row, size) for row, size in rows])[labels])


def _log_beta(hits: int, trials: int, prior_hits: float, prior_misses: float) -> float:
    a, b = hits + prior_hits, trials - hits + prior_misses
    return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
