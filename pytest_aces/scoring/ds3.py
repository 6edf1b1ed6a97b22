"""ACES-C with DS³: add a static score, then spread scores among candidates that agree."""

from __future__ import annotations

import textwrap

import numpy as np

from pytest_aces.core.installation import missing_extra
from pytest_aces.core.source import parsing
from pytest_aces.scoring.aces import closed_form_weights
from pytest_aces.scoring.arrays import Floats
from pytest_aces.scoring.evidence import Evidence, Scores
from pytest_aces.scoring.groups import UNKNOWN, label_rows

# The paper gives none of these. They were chosen once, and not fitted.
#: How much of a score is the candidate's own, and how much of that comes from the tests.
ALPHA, BETA = 0.5, 0.8
#: McCabe's limit. A candidate this complex gets half of the marks for simplicity.
COMPLEXITY = 10


def aces_ds3(evidence: Evidence) -> Scores:
    """Return ``(ALPHA I + (1 - ALPHA) P / n) (BETA s + (1 - BETA) q)``, with the best
    ``s`` at 1.
    """
    weights = closed_form_weights(evidence)
    dynamic = evidence.passed @ weights
    quality = {code: static_score(code) for code in set(evidence.code)}
    own = BETA * dynamic / (dynamic.max() or 1)
    own += (1 - BETA) * np.array([quality[code] for code in evidence.code])
    return Scores(ALPHA * own + (1 - ALPHA) * _spread(evidence, own), weights)


def static_score(code: str) -> float:
    """Return the mean of marks for few pyflakes warnings and for low complexity, from 0 to 1."""
    try:
        from pyflakes.checker import Checker
        from pyflakes.messages import UndefinedName
        from radon.visitors import ComplexityVisitor
    except ImportError:
        raise missing_extra("ds3", "The method aces-ds3") from None

    try:
        tree = parsing.parse(textwrap.dedent(code))
        branches = max((b.complexity for b in ComplexityVisitor.from_ast(tree).blocks), default=1)
        # A candidate may use the names of its module, which is not in view here.
        faults = sum(not isinstance(message, UndefinedName) for message in Checker(tree).messages)
    except (SyntaxError, ValueError, RecursionError):
        return 0.0
    return float(1 / (1 + faults) + COMPLEXITY / (COMPLEXITY + branches)) / 2


def _spread(evidence: Evidence, scores: Floats) -> Floats:
    """Return ``P scores / n``, where ``P`` is the share of tests on which two return the same
    value.
    """
    total = np.zeros(len(scores))
    for test, calls in enumerate(evidence.calls):
        if calls:
            values = evidence.values[:, calls]
            returns = ((values != UNKNOWN) & ~evidence.raised[:, calls]).all(axis=1)
            alike = label_rows(values)
        else:  # With no values to go by, only those that pass are known to agree.
            returns, alike = evidence.passed[:, test], np.zeros(len(scores), np.intp)
        total += returns * np.bincount(alike, scores * returns)[alike]
    return total / max(evidence.passed.size, 1)
