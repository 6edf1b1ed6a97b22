"""The figures, with intervals from resampling problems."""

import itertools

import numpy as np

RESAMPLES = 2000
BINS = 10


def calibration_error(predicted: np.ndarray, true: np.ndarray) -> float:
    """The gap between the predicted and the true share, over bins of equal width."""
    bins = np.minimum((predicted * BINS).astype(int), BINS - 1)
    return float(np.abs(np.bincount(bins, predicted - true)).sum() / len(true))


def error_by_chance(predicted: np.ndarray) -> float:
    """The mean error of so few predictions, if they were exactly right."""
    draws = np.random.default_rng(0).random((200, len(predicted))) < predicted
    return float(np.mean([calibration_error(predicted, true) for true in draws]))


def percent(hits: np.ndarray, totals: np.ndarray, sign: str = "") -> str:
    """``sum(hits) / sum(totals)`` and its 95% interval. Both have an entry for each problem."""
    picks = np.random.default_rng(0).integers(len(hits), size=(RESAMPLES, len(hits)))
    shares = 100 * hits[picks].sum(axis=1) / np.maximum(totals[picks].sum(axis=1), 1)
    low, high = np.percentile(shares, [2.5, 97.5])
    middle = 100 * hits.sum() / max(totals.sum(), 1)
    return f"{middle:{sign}.1f} ({low:{sign}.1f} to {high:{sign}.1f})"


def lead(ours: np.ndarray, rules: list[np.ndarray]) -> str:
    """How many points more we catch than any rule, or blend of two, that accuses as often.

    Each array has a row for each problem: caught, wrong, accused and valid.
    """

    def rates(counts: np.ndarray) -> tuple[float, float]:
        caught, wrong, accused, valid = counts.sum(axis=0)
        return accused / valid, caught / wrong

    def gap(problems: np.ndarray) -> float:
        accused, caught = rates(ours[problems])
        points = sorted([(0, 0), *(rates(rule[problems]) for rule in rules), (1, 1)])
        blends = (
            np.interp(accused, [x0, x1], [y0, y1])
            for (x0, y0), (x1, y1) in itertools.combinations(points, 2)
            if x0 <= accused <= x1
        )
        return 100 * (caught - max(blends))

    picks = np.random.default_rng(0).integers(len(ours), size=(RESAMPLES, len(ours)))
    low, high = np.percentile(list(map(gap, picks)), [2.5, 97.5])
    return f"{gap(np.arange(len(ours))):+.1f} ({low:+.1f} to {high:+.1f})"
