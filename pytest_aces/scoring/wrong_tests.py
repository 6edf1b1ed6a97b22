"""The probability that each test is wrong: a logistic model on top of ``auto``."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pytest_aces.scoring.agreement import agreement_on_tests, agreement_on_values
from pytest_aces.scoring.arrays import Bools, Floats
from pytest_aces.scoring.auto import combine
from pytest_aces.scoring.evidence import Evidence
from pytest_aces.scoring.support import pass_rates, voices

#: The odds that a candidate is correct go about as this power of its score.
SHARPNESS = 16
#: Keeps the log-odds of a pass rate of 0 or 1 finite.
SMOOTHING = 0.03
#: One for each of :attr:`WrongTests.features`, as printed by benchmarks/accuracy/fit.py.
COEFFICIENTS = (-0.85, -0.71, 0.23, 2.48)


@dataclass(frozen=True, eq=False)
class WrongTests:
    #: (m,). The share of the belief that lies with candidates that fail the test.
    against: Floats
    #: (m,). Whether a candidate in first place passes the test.
    vouched: Bools
    #: From 0 to 1: how much of the pool stands behind the candidates that we believe in.
    consensus: float
    #: (m, 4). A constant; the log-odds of the pass rate; the log of how many good candidates
    #: fail the test; and what the believed candidates say, scaled by the consensus.
    features: Floats

    @classmethod
    def of(cls, evidence: Evidence) -> WrongTests:
        agreement, voice = agreement_on_values(evidence), voices(evidence)
        scores = combine(evidence, agreement)
        belief = evidence.trusted * scores**SHARPNESS
        peers = agreement if agreement.any() else agreement_on_tests(evidence)
        consensus = round(float(np.average(peers, weights=belief) / voice.sum()), 9)
        against = 1 - pass_rates(evidence, belief).round(9)
        rates = pass_rates(evidence, voice)
        features = [
            np.ones_like(rates),
            np.log((rates + SMOOTHING) / (1 - rates + SMOOTHING)),
            np.log1p((voice * scores**2) @ evidence.failed),
            consensus * (2 * against - 1),
        ]
        vouched = evidence.passed[belief.round(9) == 1].any(axis=0)
        return cls(against, vouched, consensus, np.stack(features, axis=1))

    @property
    def p_wrong(self) -> Floats:
        probability: Floats = 1 / (1 + np.exp(-self.features @ COEFFICIENTS))
        return probability
