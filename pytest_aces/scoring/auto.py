"""The default method: a candidate is as good as the tests and the candidates that back it."""

from __future__ import annotations

import numpy as np

from pytest_aces.scoring.agreement import agreement_on_values
from pytest_aces.scoring.arrays import Floats
from pytest_aces.scoring.evidence import Evidence, Scores
from pytest_aces.scoring.groups import label_rows
from pytest_aces.scoring.support import support, voices

#: Passing the same tests is much weaker agreement than returning the same values.
ROW_EXPONENT = 0.1
#: What is left of a candidate's score for each answer of a model's that it contradicts,
AGAINST_A_MODEL = 0.9
#: and for each example in the docstring's prose. Those are no anchors, since a few are wrong.
AGAINST_AN_EXAMPLE = 0.3


def auto(evidence: Evidence) -> Scores:
    """Return the geometric mean of the backing from tests and from candidates.

    First place has 1.
    """
    return Scores(combine(evidence, agreement_on_values(evidence)))


def combine(evidence: Evidence, agreement: Floats) -> Floats:
    peers = 1 + agreement if agreement.any() else _same_row(evidence) ** ROW_EXPONENT
    scores: Floats = np.sqrt(support(evidence) * peers)
    missed = np.minimum(evidence.examples_missed - np.min(evidence.examples_missed), 10)
    scores *= AGAINST_A_MODEL**evidence.contradictions * AGAINST_AN_EXAMPLE**missed
    return scores / float(scores[evidence.trusted].max())


def _same_row(evidence: Evidence) -> Floats:
    rows = label_rows(evidence.passed)
    return np.bincount(rows, voices(evidence))[rows].astype(np.float64)
