"""Rank patches, each of which wrote some of the tests.

A patch loses points for each test that it fails, so a test that it cannot run costs it nothing.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from pytest_aces.core.matrix import CURRENT, Matrix, Row
from pytest_aces.scoring.agreement import answered
from pytest_aces.scoring.arrays import Bools, Floats
from pytest_aces.scoring.encoding import encode
from pytest_aces.scoring.evidence import Evidence, Method, Scores
from pytest_aces.scoring.groups import UNKNOWN, group_rows, label
from pytest_aces.scoring.ranked_matrix import RankedMatrix, places_of
from pytest_aces.scoring.ranking import rank
from pytest_aces.scoring.support import voices

#: The weight of a test that only its author passes, and of a model's answer.
#: Backing from all of the author's rivals adds 1.
OWN_WORD = 0.1
#: What it costs a patch to fail a test of its own, whichever of the two is wrong.
RED = 1.0
#: The most that it costs to return other values than most patches. Any test outweighs it.
VALUES = 0.05


class RankedPatches(RankedMatrix):
    @classmethod
    def of(cls, matrix: Matrix, method: Method) -> RankedPatches:
        """Rank the patches. ``method`` is not used, since no other knows who wrote a test."""
        places = places_of(matrix)
        rows, evidence = [matrix.rows[i] for i in places], encode(matrix, places)
        wrote, is_patch = authorship(matrix, rows)
        by_tests, weights = cost_of_tests(evidence, wrote, is_patch)
        is_marked_down = np.array([row.is_marked_down for row in rows])
        by_values = cost_of_values(evidence, is_patch & ~is_marked_down)
        is_red = (evidence.failed & wrote).any(axis=1)
        cost = by_tests + RED * is_red + VALUES * by_values + OWN_WORD * evidence.contradictions
        scores = 1 / (1 + cost) - is_marked_down
        return cls(matrix, places, evidence, rank(evidence, lambda _: Scores(scores, weights)))

    @cached_property
    def groups(self) -> list[int]:
        """A test that a patch cannot run does not set it apart."""
        alike = group_rows(self.evidence.failed, self.evidence.values)
        by_rank = np.argsort(self.ranking.ranks, kind="stable")
        groups = np.empty_like(by_rank)
        groups[by_rank] = label((self.ranking.ranks[i], alike[i]) for i in by_rank)
        return [int(group) for group in groups]


def authorship(matrix: Matrix, rows: Sequence[Row]) -> tuple[Bools, Bools]:
    """Return who wrote which test (n, m), and which rows are patches (n,)."""
    wrote = np.array([[row.name in c.authors for c in matrix.columns] for row in rows], bool)
    return wrote, np.array([row.name != CURRENT for row in rows])


def cost_of_tests(evidence: Evidence, wrote: Bools, is_patch: Bools) -> tuple[Floats, Floats]:
    """Return each row's cost (n,), and the tests' weights (m,).

    A test weighs ``OWN_WORD`` plus the share of its author's rivals that pass it. The tests of
    one author that the same candidates fail count once, however many they are.
    """
    passed, failed = evidence.passed, evidence.failed.copy()
    # To lack a name is no fault in a rival, but it shows that current has not done the task.
    failed[~is_patch] |= ~passed[~is_patch] & (passed & wrote).any(axis=0)
    cost, weights = np.zeros(len(wrote)), np.zeros(wrote.shape[1])
    for author, own in enumerate(wrote):
        others = voices(evidence).astype(np.float64)
        others[author] = 0
        # current backs a test of what it already does. That it fails a test of the task is no news.
        backing, against = others @ passed[:, own], (others * is_patch) @ failed[:, own]
        total = backing + against
        own_weights = OWN_WORD + np.divide(backing, total, out=total * 0, where=total > 0)
        weights[own] = np.maximum(weights[own], own_weights)
        failures = failed[:, own].T
        votes = {failures[j].tobytes(): own_weights[j] for j in np.argsort(own_weights)}
        for failing, weight in votes.items():
            cost += weight * np.frombuffer(failing, bool)
    return cost, weights


def cost_of_values(evidence: Evidence, has_say: Bools) -> Floats:
    """Return how far each is outnumbered, from 0 to 1, over the ways that calls split them."""
    voice, is_answer = voices(evidence) * has_say, answered(evidence)
    costs = {}
    for values, answers in zip(evidence.values.T, is_answer.T, strict=True):
        if (values[has_say] != UNKNOWN).all() and answers[has_say].any():
            sides = label(np.where(answers, values, UNKNOWN).tolist())
            camps = np.bincount(sides, voice)
            # Where most of them raise, the input is probably no valid one.
            if answers[camps[sides].argmax()]:
                own = camps[sides] + ~has_say
                costs[sides.tobytes()] = np.maximum(camps.max() - own, 0) / voice.sum()
    splits = [cost for cost in costs.values() if cost.any()]
    mean: Floats = np.mean(splits, axis=0) if splits else np.zeros(len(voice))
    return mean
