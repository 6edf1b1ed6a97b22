"""The default method, and the belief in each test that the verdicts rest on."""

from __future__ import annotations

import numpy as np

from pytest_aces.scoring.evidence import Evidence, Floats, Scores
from pytest_aces.scoring.groups import copies, label_rows


def auto(evidence: Evidence) -> Scores:
    """The share of tests passed, and the support of candidates that pass the same ones."""
    passed = evidence.passed
    share = passed.sum(axis=1) / max(passed.shape[1], 1)
    return Scores(share * np.sqrt(copies(label_rows(passed))))


def p_wrong(evidence: Evidence) -> Floats:
    """For each test, the share of the best-supported candidates that fail it."""
    missed = evidence.anchors_failed
    belief = (auto(evidence).candidates + 1e-3) ** 4 * (missed == missed.min())
    belief /= belief.sum()
    against, backing = belief @ evidence.failed, belief @ evidence.passed
    doubt: Floats = (against + 0.02) / (against + backing + 0.04)
    return doubt
