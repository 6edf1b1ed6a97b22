"""ACES: weigh each test by how well it agrees with the others (Sun et al., arXiv 2604.03922)."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from pytest_aces.scoring.arrays import Bools, Floats
from pytest_aces.scoring.evidence import Evidence, Scores
from pytest_aces.scoring.groups import firsts, label_rows

# The paper's settings for ACES-O.
SHORTLIST = 24
SHARPNESS = 10.0
STEPS = 90
LEARNING_RATE = 0.05


def loo_auc(evidence: Evidence) -> Floats:
    """Return each test's leave-one-out AUC, or NaN unless one candidate passes it and another
    fails.

    That is the share of such pairs in which the one that passes is ahead on the other tests.
    A tie counts a half, and is exact because only integers are compared.
    """
    passed, failed = evidence.passed, evidence.failed
    votes = passed.sum(axis=1)
    order = np.argsort(votes)
    # failures[r, j]: how many of the r candidates with the fewest votes fail test j.
    failures = np.zeros((len(votes) + 1, passed.shape[1]), np.int32)
    np.cumsum(failed[order], axis=0, out=failures[1:])
    beaten = failures[np.searchsorted(votes[order], votes - 1, "left")]
    beaten_or_tied = failures[np.searchsorted(votes[order], votes - 1, "right")]
    half_wins = ((beaten + beaten_or_tied) * passed).sum(axis=0, dtype=np.int64)
    pairs = passed.sum(axis=0) * failed.sum(axis=0)
    auc: Floats = np.where(pairs > 0, half_wins / np.maximum(2 * pairs, 1), np.nan)
    return auc


def closed_form_weights(evidence: Evidence) -> Floats:
    passes, failures = evidence.passed.sum(axis=0), evidence.failed.sum(axis=0)
    variance = passes * failures / np.maximum(passes + failures, 1) ** 2
    weights: Floats = np.fmax(loo_auc(evidence) - 0.5, 0) * variance
    return weights


def aces_c(evidence: Evidence) -> Scores:
    """Return the weighted vote with closed-form weights. If all are zero, all candidates tie.

    As in the paper's experiments, a candidate that cannot be loaded has failed every test.
    """
    extra = (0, evidence.unloadable), (0, 0)
    ran = np.pad(evidence.passed | evidence.failed, extra, constant_values=True)
    weights = closed_form_weights(Evidence.of(np.pad(evidence.passed, extra), ran=ran))
    return Scores(evidence.passed @ weights, weights)


def aces_o(evidence: Evidence) -> Scores:
    """Return the weighted vote with weights that maximise a smoothed leave-one-out AUC."""
    weights = np.zeros(evidence.passed.shape[1])
    splits = evidence.passed.any(axis=0) & evidence.failed.any(axis=0)
    if splits.any():
        passed, failed = evidence.passed[:, splits], evidence.failed[:, splits]
        objective = SmoothAgreement(passed, failed, _shortlist(passed.sum(axis=1)))
        weights[splits] = _softmax(_adam(objective.gradient, np.zeros(splits.sum())))
    return Scores(evidence.passed @ weights, weights)


class SmoothAgreement:
    """ACES-O's objective, ``sum(w * (AUC - 1/2))``, as a function of the logits of ``w``.

    ``presence`` is how much each candidate counts in the pairs that it is part of.
    """

    def __init__(self, passed: Bools, failed: Bools, presence: Floats) -> None:
        labels = label_rows(np.hstack([passed, failed]))
        totals = np.bincount(labels, presence).astype(np.float64)
        rows, totals = firsts(labels)[totals > 0], totals[totals > 0]
        self._passed = passed[rows].astype(np.float64)
        # One entry for each test and each pair of distinct rows that it splits.
        self._winner, self._loser, self._test = np.nonzero(passed[rows, None] & failed[None, rows])
        mass = totals[self._winner] * totals[self._loser]
        self._share = mass / self._by_test(mass)[self._test]

    def value(self, logits: Floats) -> float:
        weights = _softmax(logits)
        return float(weights @ self._by_test(self._share * (self._wins(weights) - 0.5)))

    def gradient(self, logits: Floats) -> Floats:
        weights = _softmax(logits)
        wins = self._wins(weights)
        # The derivative with respect to each pair's gap, s[winner] - s[loser] - w[test].
        slope = weights[self._test] * self._share * SHARPNESS * wins * (1 - wins)
        n = len(self._passed)
        by_score = np.bincount(self._winner, slope, n) - np.bincount(self._loser, slope, n)
        by_weight = self._by_test(self._share * (wins - 0.5) - slope) + by_score @ self._passed
        gradient: Floats = weights * (by_weight - weights @ by_weight)
        return gradient

    def _wins(self, weights: Floats) -> Floats:
        scores = self._passed @ weights
        gaps = scores[self._winner] - scores[self._loser] - weights[self._test]
        wins: Floats = 1 / (1 + np.exp(-SHARPNESS * gaps))
        return wins

    def _by_test(self, terms: Floats) -> Floats:
        return np.bincount(self._test, terms, self._passed.shape[1]).astype(np.float64)


def _shortlist(votes: Floats) -> Floats:
    """Return 1 for the candidates with most votes.

    Those that tie for the last places share them.
    """
    cut = np.sort(votes)[-SHORTLIST:][0]
    above, level = votes > cut, votes == cut
    presence: Floats = above + level * min(1, (SHORTLIST - above.sum()) / level.sum())
    return presence


def _adam(gradient: Callable[[Floats], Floats], point: Floats) -> Floats:
    """Climb from ``point`` (Kingma and Ba, with their default decay rates)."""
    mean, square = np.zeros_like(point), np.zeros_like(point)
    for step in range(1, STEPS + 1):
        # Adam magnifies tiny gradients, so rounding error could otherwise break a symmetry.
        slope = gradient(point).round(12)
        mean = 0.9 * mean + 0.1 * slope
        square = 0.999 * square + 0.001 * slope**2
        scale = np.sqrt(square / (1 - 0.999**step)) + 1e-8
        point = point + LEARNING_RATE * mean / (1 - 0.9**step) / scale
    return point


def _softmax(logits: Floats) -> Floats:
    odds: Floats = np.exp(logits - logits.max())
    return odds / float(odds.sum())
