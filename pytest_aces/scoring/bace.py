"""BACE's belief update: candidates and tests as noisy sensors of each other.

From "BACE: LLM-based Code Generation through Bayesian Anchored Co-Evolution of Code and Test
Populations", section 3. Beliefs are log-odds, because as probabilities they round to 1 and tie.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from pytest_aces.scoring.arrays import Floats
from pytest_aces.scoring.evidence import Evidence, Scores


class Noise(NamedTuple):
    """The chance of a pass: right code on a wrong test, wrong code on a valid test, both wrong."""

    alpha: float = 0.1
    beta: float = 0.2
    gamma: float = 0.25


PAPER = Noise()
PRIOR = 0.2
LEARNING_RATE = 0.1
#: Short of 1, so that the penalty for failing an anchor is a number.
ANCHOR_BELIEF = 1 - 1e-12


def bace(evidence: Evidence) -> Scores:
    """Update once. The scores are log-odds, and the weights the new beliefs in the tests."""
    passed, failed, anchor = evidence.passed, evidence.failed, evidence.anchor
    prior = math.log(PRIOR / (1 - PRIOR))
    gain, loss = evidence_on_candidate(np.where(anchor, ANCHOR_BELIEF, PRIOR))

    counted = evidence.counted_anchors
    anchored = prior + LEARNING_RATE * (passed @ (gain * counted) + failed @ (loss * counted))
    test_gain, test_loss = evidence_on_test(probability(anchored))
    tests = prior + LEARNING_RATE * (test_gain @ passed + test_loss @ failed)
    # As in the paper, this uses the tests' prior beliefs, so that there is no feedback loop.
    scores = anchored + LEARNING_RATE * (passed @ (gain * ~anchor) + failed @ (loss * ~anchor))
    return Scores(scores, np.where(anchor, 1.0, probability(tests)))


def evidence_on_candidate(belief: Floats, noise: Noise = PAPER) -> tuple[Floats, Floats]:
    """Return the log-odds that a candidate gains by passing, and by failing, tests believed so
    much.
    """
    return _weight_of_evidence(belief, noise.alpha, noise.beta, noise.gamma)


def evidence_on_test(belief: Floats, noise: Noise = PAPER) -> tuple[Floats, Floats]:
    """Return the log-odds that a test gains when candidates believed so much pass it,
    and fail it.
    """
    return _weight_of_evidence(belief, noise.beta, noise.alpha, noise.gamma)


def _weight_of_evidence(
    belief: Floats, only_sensor_wrong: float, only_subject_wrong: float, both_wrong: float
) -> tuple[Floats, Floats]:
    fails_if_right = (1 - belief) * (1 - only_sensor_wrong)
    passes_if_wrong = belief * only_subject_wrong + (1 - belief) * both_wrong
    floor = np.finfo(np.float64).tiny
    return (
        np.log((1 - fails_if_right) / passes_if_wrong),
        np.log(np.maximum(fails_if_right, floor) / (1 - passes_if_wrong)),
    )


def probability(log_odds: Floats) -> Floats:
    chance: Floats = np.exp(-np.logaddexp(0, -log_odds))
    return chance
