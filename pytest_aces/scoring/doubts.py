"""How likely the best candidate is right, and each test wrong: logistic models on top of ``auto``.

``benchmarks/accuracy/fit.py`` prints the coefficients, and what each feature adds.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pytest_aces.scoring.agreement import agreement_on_tests, agreement_on_values
from pytest_aces.scoring.arrays import Bools, Floats, Ints
from pytest_aces.scoring.auto import combine
from pytest_aces.scoring.evidence import Evidence
from pytest_aces.scoring.groups import firsts, label_rows
from pytest_aces.scoring.independence import Independence
from pytest_aces.scoring.support import pass_rates, voices

#: The odds that a candidate is correct go about as this power of its score.
SHARPNESS = 16
#: Keeps the log-odds of a pass rate of 0 or 1 finite.
SMOOTHING = 0.03
#: Anchors and examples count as at most this many, since a suite's tests are much alike.
MOST_TRUSTED = 5
#: The share of a group with w witnesses counts as w / (w + this) of itself.
HALF_HEARD = 0.5
#: How often a test is what a correct candidate says. The rest lie where the task is silent.
FOLLOWS = 0.92

RIGHT = {
    "constant": -1.6,
    "consensus times pass rate": 4.49,
    "share of its group": 2.89,
    "anchors and examples met": 0.24,
    "an anchor or example missed": -2.26,
}
WRONG = {
    "constant": -0.28,
    "pass rate": -0.49,
    "good candidates against it": 1.04,
    "good candidates for it": -0.53,
}


@dataclass(frozen=True, eq=False)
class Doubts:
    #: The rows in first place.
    first: Ints
    #: (m,). The share of the belief that lies with candidates that fail the test.
    against: Floats
    #: (m,). Whether a candidate in first place passes the test.
    vouched: Bools
    #: The features that ``RIGHT`` names, and (m, 4) those that ``WRONG`` names.
    about_best: Floats
    about_tests: Floats

    @classmethod
    def of(cls, evidence: Evidence) -> Doubts:
        agreement, voice = agreement_on_values(evidence), voices(evidence)
        scores = combine(evidence, agreement)
        belief = evidence.trusted * scores**SHARPNESS
        peers = agreement if agreement.any() else agreement_on_tests(evidence)
        # One more candidate is taken to half agree, so that having no rival is no sign of a fault.
        heads, counting = voice.sum(), Independence(evidence)
        consensus = round(float((np.average(peers, weights=belief) + 0.5) / heads), 9)
        against = 1 - pass_rates(evidence, belief).round(9)
        rates = pass_rates(evidence, voice)
        first = np.flatnonzero(belief.round(9) == 1)

        def about(best: int) -> list[float]:
            group = evidence.groups == evidence.groups[best]
            heard, (met, missed) = counting.shares(group).sum(), _trusted_checks(evidence, best)
            return [
                1,
                consensus * _mean_rate(evidence, rates),
                (voice @ group - voice[best] + 0.5) / heads * heard / (heard + HALF_HEARD),
                0 if missed else np.log1p(min(met, MOST_TRUSTED)),
                bool(missed),
            ]

        good = voice * scores**2 * evidence.trusted
        about_tests = [
            np.ones_like(rates),
            np.log((rates + SMOOTHING) / (1 - rates + SMOOTHING)),
            np.log1p((good * counting.shares(voice > 0)) @ evidence.failed),
            np.log1p(good @ evidence.passed),
        ]
        # Those that tie may differ, and one of each kind is enough.
        rows = (part[first] for part in (evidence.passed, evidence.failed, evidence.values))
        leaders = first[firsts(label_rows(np.hstack(list(rows))))].tolist()
        vouched = np.asarray(evidence.passed[first].any(axis=0))
        features = np.mean(list(map(about, leaders)), axis=0), np.stack(about_tests, axis=1)
        return cls(first, against, vouched, *features)

    @property
    def p_right(self) -> float:
        return round(float(_logistic(self.about_best, RIGHT)), 6)

    @property
    def p_wrong(self) -> Floats:
        """If the best candidate is right, so is nearly all that it says of the tests."""
        sure = FOLLOWS * self.p_right
        bounds = sure * self.against, 1 - sure * (1 - self.against)
        probability: Floats = np.clip(_logistic(self.about_tests, WRONG), *bounds)
        return probability


def _logistic(features: Floats, coefficients: dict[str, float]) -> Floats:
    probability: Floats = 1 / (1 + np.exp(-features @ list(coefficients.values())))
    return probability


def _mean_rate(evidence: Evidence, rates: Floats) -> float:
    """Return how often candidates pass tests.

    Anchors that someone passes count as a few tests in all.
    """
    has_run = (evidence.passed | evidence.failed).any(axis=0)
    anchors = evidence.counted_anchors
    weights = np.where(
        evidence.anchor, anchors * min(1, MOST_TRUSTED / max(anchors.sum(), 1)), has_run
    )
    return float(rates @ weights / max(weights.sum(), 1e-9))


def _trusted_checks(evidence: Evidence, best: int) -> tuple[int, int]:
    """Return how many anchors and examples it meets, and how many it misses."""
    missed = int(np.broadcast_to(evidence.examples_missed, evidence.trusted.shape)[best])
    passed, failed = (
        int(side[best, evidence.anchor].sum()) for side in (evidence.passed, evidence.failed)
    )
    return passed + evidence.examples - missed, failed + missed
