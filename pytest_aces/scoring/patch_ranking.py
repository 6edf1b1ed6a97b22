"""Rank patches: by tests, then by whether they do anything, by their values, and by likeness.

A patch loses points for each test that it fails, so a test that it cannot run costs it nothing.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pytest_aces.core.matrix import CURRENT, REMOVED, Matrix, Row
from pytest_aces.core.result import IDLE, LIKENESS, VALUES
from pytest_aces.scoring.aces import closed_form_weights
from pytest_aces.scoring.agreement import answered
from pytest_aces.scoring.arrays import Bools, Floats
from pytest_aces.scoring.encoding import encode
from pytest_aces.scoring.evidence import Evidence, Method, Scores
from pytest_aces.scoring.groups import UNKNOWN, group_rows, label
from pytest_aces.scoring.ranked_matrix import RankedMatrix, places_of
from pytest_aces.scoring.ranking import rank
from pytest_aces.scoring.support import ACES_SCALE, distinct_tests, pass_rates, voices

#: The weight of a test that only its author passes, and of a model's answer.
OWN_WORD = 0.1
#: What is left of the weight of a test that ``current`` passes, and so is not about the task.
ALREADY_SO = 0.25


@dataclass(frozen=True, eq=False)
class RankedPatches(RankedMatrix):
    """``current`` is the first row."""

    #: For each row, what puts it below first place where the tests do not.
    loses_by: list[str | None]

    @classmethod
    def of(cls, matrix: Matrix, method: Method) -> RankedPatches:
        """Rank the patches. ``method`` is not used, since no other knows who wrote a test."""
        places = places_of(matrix)
        rows, evidence = [matrix.rows[i] for i in places], encode(matrix, places)
        wrote, is_patch = authorship(matrix, rows)
        is_marked_down = np.array([row.is_marked_down for row in rows])
        is_active = _is_active(matrix, places, evidence)
        by_tests, weights = cost_of_tests(evidence, wrote, is_active)
        by_tests += OWN_WORD * evidence.contradictions
        is_red = (evidence.failed & wrote).any(axis=1)
        by_values = cost_of_values(evidence, is_active & ~is_marked_down, _fits(matrix, places))

        costs = [evidence.anchors_failed, is_marked_down, by_tests, ~is_active, is_red, by_values]
        keys = [tuple(key) for key in np.column_stack(costs).round(9).tolist()]
        tied = np.array([key == min(keys) for key in keys])
        alike = likeness([row.traits for row in rows], tied & is_patch)
        keys = [(*key, -copies) for key, copies in zip(keys, alike, strict=True)]
        scores = np.array([1 / (1 + sum(other < key for other in set(keys))) for key in keys])
        ranking = rank(evidence, lambda _: Scores(scores, weights))
        names = (None, None, None, IDLE, None, VALUES, LIKENESS)
        steps = (zip(names, key, min(keys), strict=True) for key in keys)
        loses_by = [next((name for name, a, b in step if a != b), None) for step in steps]
        return cls(matrix, places, evidence, ranking, loses_by)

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


def cost_of_tests(evidence: Evidence, wrote: Bools, is_active: Bools) -> tuple[Floats, Floats]:
    """Return each row's cost (n,), and the tests' weights (m,).

    Tests are weighed as in a pool, by the patches that have best shown that they do something.
    """
    passed, failed = evidence.passed, evidence.failed.copy()
    # To lack a name is no fault in a rival, but it shows that current has not done the task.
    failed[0] |= ~evidence.anchor & ~passed[0] & passed.any(axis=0)
    choices = (passed[:, failed[0]].any(axis=1), is_active, np.arange(len(wrote)) > 0)
    has_say = next((rows for rows in choices if rows.any()), is_active)
    counted = ~evidence.anchor & passed[has_say].any(axis=0)
    weights = np.zeros(len(counted))
    if not counted.any():
        return np.zeros(len(wrote)), weights

    # An author does not vouch for its own tests, and those that split the rows alike count once.
    votes = [(j, -1) for j in np.flatnonzero(counted & ~wrote.any(axis=0))]
    for author, own in enumerate(wrote & counted):
        votes += {failed[:, j].tobytes(): (j, author) for j in np.flatnonzero(own)}.values()
    columns, authors = map(list, zip(*votes, strict=True))
    is_own = np.arange(len(wrote))[:, None] == authors
    ran = failed[:, columns] | (passed[:, columns] & ~is_own)
    tests, counts = distinct_tests(Evidence.of(passed[:, columns], ran=ran))
    heard = Evidence.of(tests.passed[has_say], ran=(tests.passed | tests.failed)[has_say])
    rates = pass_rates(heard, voices(evidence)[has_say].astype(np.float64))
    each = OWN_WORD + rates + ACES_SCALE * closed_form_weights(heard)
    each *= np.where(tests.passed[0], ALREADY_SO, 1)
    for failing, weight in zip(tests.failed.T, each, strict=True):
        same = counted & (failing == failed.T).all(axis=1)
        weights[same] = np.maximum(weights[same], weight)
    return tests.failed @ (counts * each), weights


def _is_active(matrix: Matrix, places: Sequence[int], evidence: Evidence) -> Bools:
    """Return which rows were seen to do something that ``current`` does not.

    To raise an exception that its new code does not name is an accident.
    """
    is_active: Bools = (evidence.passed & ~evidence.passed[0]).any(axis=1)
    for call in matrix.calls:
        old, *news = (call.values[place] for place in places)
        for i, new in enumerate(news, 1):
            if old and new and new.key != old.key:
                is_meant = new.key == REMOVED or new.text in matrix.rows[places[i]].traits
                is_active[i] |= is_meant or not new.raised
    return is_active


def _fits(matrix: Matrix, places: Sequence[int]) -> Bools:
    """Return which calls each row can take (calls, n), given the names and parameters it has."""
    values = ([call.values[place] for place in places] for call in matrix.calls)
    return np.array([[not v or v.key != REMOVED for v in own] for own in values], bool)


def cost_of_values(evidence: Evidence, has_say: Bools, fits: Bools) -> Floats:
    """Return how far each is outnumbered, from 0 to 1, over the ways that calls split them.

    Those that agree with ``current`` outnumber only the ones that give no answer. A call that
    does not fit a patch says nothing, since the anchors show whether anybody needed it.
    """
    has_say = has_say & (evidence.values != UNKNOWN).any(axis=1)
    voice, is_answer = voices(evidence) * has_say, answered(evidence)
    costs = {}
    for values, answers, does_fit in zip(evidence.values.T, is_answer.T, fits, strict=True):
        is_known = (values != UNKNOWN) & does_fit
        sides = label(np.where(answers, values, UNKNOWN).tolist())
        own = np.bincount(sides, voice * is_known)[sides]
        # Where most of them raise, the input is probably no valid one.
        if is_known[has_say & evidence.trusted].all() and own.any() and answers[own.argmax()]:
            most = np.where(answers, (own * answers * (values != values[0])).max(), own.max())
            costs[sides.tobytes()] = np.maximum(most - own, 0) * has_say * is_known / voice.sum()
    splits = [cost for cost in costs.values() if cost.any()]
    mean: Floats = np.mean(splits, axis=0) if splits else np.zeros(len(voice))
    return mean


def likeness(traits: Sequence[Sequence[str]], among: Bools) -> list[int]:
    """Count for each of ``among`` those that make the same edit. A row without code has none.

    To count partial likeness too would favour the half of a fix, which is like all the whole ones.
    """
    edits = [set(own) if is_among else set() for own, is_among in zip(traits, among, strict=True)]
    return [edits.count(edit) if edit else 0 for edit in edits]
