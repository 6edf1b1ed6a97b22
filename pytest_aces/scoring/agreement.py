"""How far candidates give the same values. There are many ways to be wrong and one to be right."""

from __future__ import annotations

import numpy as np

from pytest_aces.scoring.arrays import Bools, Floats, Ints
from pytest_aces.scoring.evidence import Evidence
from pytest_aces.scoring.groups import UNKNOWN, firsts, label, label_rows
from pytest_aces.scoring.support import distinct_tests, voices


def answered(evidence: Evidence) -> Bools:
    """Return which values are answers, as opposed to accidents or gaps, with shape (n, k).

    An exception is an answer if some test passes in spite of one of that type, as a test with
    ``pytest.raises`` does. Otherwise, two candidates that break alike do not vouch for each other.
    """
    values, raised = evidence.values, evidence.raised
    accepted = np.zeros(values.shape, bool)
    for test, calls in enumerate(evidence.calls):
        accepted[:, calls] |= evidence.passed[:, [test]]
    answers: Bools = (values != UNKNOWN) & (~raised | np.isin(values, values[raised & accepted]))
    return answers


def agreement_on_values(evidence: Evidence) -> Floats:
    """Return about how many of the other candidates stand behind each one, with shape (n,).

    Each adds the root of the share of calls on which the two agree, less the share
    on which they would agree by chance. So candidates that return a constant gain nothing from
    each other, however many they are.
    """
    answers = answered(evidence)
    # A call that few candidates can answer is probably outside the target's domain.
    weights = answers.mean(axis=0) ** 2
    weights /= weights.sum() or 1
    values = _pooled(np.where(answers, evidence.values, UNKNOWN), evidence.groups)
    kinds = label_rows(values)
    observed, by_chance = _shares(values[firsts(kinds)], weights)
    # The root would magnify the rounding error in a difference that should be zero.
    excess = np.sqrt(np.maximum(observed - by_chance, 0).round(12))
    voice = voices(evidence)
    backing = _from_others(excess, kinds, voice)

    # Two against two is a tie, though the chance of agreeing is never quite the same for both.
    plain = _from_others(observed, kinds, voice)
    level = label(zip(label_rows(evidence.passed), plain, strict=True))
    levelled: Floats = (np.bincount(level, backing) / np.bincount(level))[level]
    return levelled


def agreement_on_tests(evidence: Evidence) -> Floats:
    """Return the squared overlap in tests passed, (n,), for when values tell nothing."""
    tests, counts = distinct_tests(evidence)
    kinds = label_rows(tests.passed)
    passed = tests.passed[firsts(kinds)]
    both = (passed * counts) @ passed.T
    either = both.diagonal() + both.diagonal()[:, None] - both
    return _from_others((both / np.maximum(either, 1)) ** 2, kinds, voices(evidence))


def _pooled(values: Ints, groups: Ints) -> Ints:
    """Fill each row's gaps from its group, so that running out of time does not cost a place."""
    by_group = [values[groups == group].max(axis=0) for group in range(groups.max() + 1)]
    pooled: Ints = np.array(by_group)[groups]
    return pooled


def _from_others(likeness: Floats, kinds: Ints, voice: Floats) -> Floats:
    """Sum over all other candidates, given how alike each two kinds of candidate are."""
    total = (likeness @ np.bincount(kinds, voice))[kinds] - likeness.diagonal()[kinds] * voice
    return total.round(9)


def _shares(values: Ints, weights: Floats) -> tuple[Floats, Floats]:
    """Return each two rows' share of equal values: as they are, and if one row were shuffled."""
    distinct, numbers = np.unique(values, return_inverse=True)
    numbers, known = numbers.reshape(values.shape), values != UNKNOWN
    observed, by_chance = np.zeros((2, len(values), len(values)))
    for i, row in enumerate(numbers):
        own = weights * known[i]
        frequency = np.bincount(row, own, len(distinct))
        observed[i, i:] = observed[i:, i] = (numbers[i:] == row) @ own
        by_chance[i, i:] = by_chance[i:, i] = frequency[numbers[i:]] @ weights
    return observed, by_chance
