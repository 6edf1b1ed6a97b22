"""How far the tests back each candidate."""

from __future__ import annotations

import numpy as np

from pytest_aces.scoring.aces import closed_form_weights
from pytest_aces.scoring.arrays import Floats
from pytest_aces.scoring.evidence import Evidence
from pytest_aces.scoring.groups import firsts, label, label_rows

#: A repeated test is more often right, but any number of copies count as fewer than this many.
COPIES_LIMIT = 3
#: ACES-C's weights are at most 1/8. This puts them on the scale of a pass rate.
ACES_SCALE = 4
#: What a candidate that passes nothing is credited with, in tests.
BENEFIT_OF_DOUBT = 0.25
#: The voice of a candidate that passes fewer anchors, or meets fewer examples, than another.
OUTRANKED_VOICE = 0.1


def support(evidence: Evidence) -> Floats:
    """Count the tests that each passes (n,), weighed by their pass rates and ACES-C weights."""
    tests, counts = distinct_tests(evidence)
    rates = pass_rates(tests, voices(evidence))
    weights = counts * (rates + ACES_SCALE * closed_form_weights(tests))
    total: Floats = BENEFIT_OF_DOUBT + tests.passed @ weights
    return total


def voices(evidence: Evidence) -> Floats:
    """Return how much each candidate counts (n,) when it speaks for a test or for a candidate."""
    missed = np.broadcast_to(evidence.examples_missed, evidence.trusted.shape)
    is_first = evidence.trusted & (missed == missed[evidence.trusted].min())
    return np.where(is_first, 1, OUTRANKED_VOICE)


def pass_rates(evidence: Evidence, weights: Floats) -> Floats:
    """Return the weighted share (m,) that pass, among those that ran the test, or a
    half if none.
    """
    passes, failures = weights @ evidence.passed, weights @ evidence.failed
    total = passes + failures
    rates: Floats = np.divide(passes, total, out=np.full_like(total, 0.5), where=total > 0)
    return rates


def distinct_tests(evidence: Evidence) -> tuple[Evidence, Floats]:
    """Return the outcomes with copies of a test merged, and how many tests each counts as.

    Copies are tests with the same outcomes that make the same calls, as far as we know.
    """
    columns = label_rows(np.vstack([evidence.passed, evidence.failed]).T)
    labels = label(zip(columns, evidence.calls, strict=True))
    passed, failed = evidence.passed[:, firsts(labels)], evidence.failed[:, firsts(labels)]
    counts = COPIES_LIMIT - (COPIES_LIMIT - 1) / np.bincount(labels)
    return Evidence.of(passed, ran=passed | failed), counts
