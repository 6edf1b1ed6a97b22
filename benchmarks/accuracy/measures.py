"""The figures, with intervals from resampling problems."""

import numpy as np

RESAMPLES = 2000
BINS = 10


def pass_at_1(ranks: np.ndarray, correct: np.ndarray) -> float:
    """The chance that a pick from first place is correct."""
    return float(correct[ranks == 1].mean()) if len(ranks) else 0.0


def calibration_error(p_wrong: np.ndarray, wrong: np.ndarray) -> float:
    """The gap between the predicted and true share of wrong tests, over bins of equal width."""
    bins = np.minimum((p_wrong * BINS).astype(int), BINS - 1)
    return float(np.abs(np.bincount(bins, p_wrong - wrong)).sum() / len(wrong))


def percent(hits: np.ndarray, totals: np.ndarray, sign: str = "") -> str:
    """``sum(hits) / sum(totals)`` and its 95% interval. Both have an entry for each problem."""
    picks = np.random.default_rng(0).integers(len(hits), size=(RESAMPLES, len(hits)))
    shares = 100 * hits[picks].sum(axis=1) / np.maximum(totals[picks].sum(axis=1), 1)
    low, high = np.percentile(shares, [2.5, 97.5])
    middle = 100 * hits.sum() / max(totals.sum(), 1)
    return f"{middle:{sign}.1f} ({low:{sign}.1f} to {high:{sign}.1f})"
