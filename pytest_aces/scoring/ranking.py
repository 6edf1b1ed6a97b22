"""Turn a method's scores into ranks: anchors first, and a tie stays a tie."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pytest_aces.core.errors import AcesError
from pytest_aces.scoring.aces import closed_form_weights, loo_auc
from pytest_aces.scoring.arrays import Bools, Floats, Ints
from pytest_aces.scoring.auto import auto
from pytest_aces.scoring.doubts import Doubts
from pytest_aces.scoring.evidence import Evidence, Method

#: Scores this close, relative to the largest, differ only by the order of a summation.
TIE = 1e-11


@dataclass(frozen=True, eq=False)
class Ranking:
    #: (n,). From 1. Tied candidates share a rank, and the next rank is skipped.
    ranks: Ints
    #: (n,). The method's scores, which order the candidates that pass equally many anchors.
    scores: Floats
    #: (m,). ACES-C's weights, unless the method has its own.
    weights: Floats
    #: (m,). NaN where the test splits no candidates.
    loo_auc: Floats
    #: (m,). The probability that a test is wrong, whatever the method. NaN for an anchor.
    p_wrong: Floats
    #: (m,). How much of the belief that ``auto`` has in candidates is in those that fail the test.
    against: Floats
    #: (m,). Whether a candidate that ``auto`` puts first passes the test.
    vouched: Bools
    #: The probability that the candidates which ``auto`` puts first are right.
    p_right: float


def rank(evidence: Evidence, method: Method = auto) -> Ranking:
    """Order the candidates by the anchors that they do not pass, then by ``method``."""
    n, m = evidence.passed.shape
    if n == 0:
        nobody, zeros, unknown = np.zeros(0, np.intp), np.zeros(m), np.full(m, np.nan)
        return Ranking(nobody, np.zeros(0), zeros, unknown, unknown, unknown, zeros > 0, 0)
    answer, wrong = method(evidence), Doubts.of(evidence)
    scores = _checked(answer.candidates, n, "score", "candidates")
    weights = closed_form_weights(evidence) if answer.weights is None else answer.weights
    ranks, scores = _places(evidence.anchors_failed, scores)
    return Ranking(
        ranks=ranks,
        scores=scores,
        weights=_checked(weights, m, "weight", "tests"),
        loo_auc=loo_auc(evidence),
        p_wrong=np.where(evidence.anchor, np.nan, wrong.p_wrong),
        against=wrong.against,
        vouched=wrong.vouched,
        p_right=wrong.p_right,
    )


def _checked(numbers: Floats, size: int, what: str, whose: str) -> Floats:
    numbers = np.asarray(numbers, np.float64)
    if numbers.shape != (size,) or not np.isfinite(numbers).all():
        raise AcesError(f"The method must give a finite {what} to each of the {size} {whose}.")
    return numbers


def _places(anchors_failed: Ints, scores: Floats) -> tuple[Ints, Floats]:
    """Return the ranks, and the scores with those of tied candidates made exactly equal."""
    order = np.lexsort((-scores, anchors_failed))
    drops = -np.diff(scores[order]) > TIE * np.abs(scores).max()
    starts = np.append(True, drops | (np.diff(anchors_failed[order]) > 0))
    ranks = np.empty_like(order)
    ranks[order] = np.maximum.accumulate(starts * np.arange(1, len(order) + 1))
    return ranks, scores[order[ranks - 1]]
