"""The living candidates and tests, what they did to each other, and what to believe of them.

Shapes are written with n for candidates, a for anchors and m for generated tests.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from pytest_aces.core.matrix import Matrix
from pytest_aces.evolution.parameters import Parameters
from pytest_aces.evolution.run import Individual, Operator
from pytest_aces.scoring.arrays import Bools, Floats, Ints
from pytest_aces.scoring.bace import evidence_on_candidate, evidence_on_test, probability
from pytest_aces.scoring.encoding import encode
from pytest_aces.scoring.groups import label_rows


class Population:
    def __init__(
        self, candidates: list[Individual], tests: list[Individual], matrix: Matrix
    ) -> None:
        self.candidates, self.tests, self.matrix = candidates, tests, matrix
        self.evidence = evidence = encode(matrix, range(len(candidates)))
        #: Differential tests are bred apart, and have no children.
        self.rivals = [j for j, test in enumerate(tests) if test.operator is Operator.DIVERGENCE]
        self.units = [j for j in range(len(tests)) if j not in self.rivals]
        anchor = evidence.anchor
        #: (n, m).
        self.passed, self.failed = evidence.passed[:, ~anchor], evidence.failed[:, ~anchor]
        # An anchor that is skipped for everyone asks nothing, but one candidate cannot opt out.
        asks = anchor & (evidence.passed | evidence.failed).any(axis=0)
        #: (n, a).
        self.anchors: Bools = evidence.passed[:, asks]
        #: (n,). Any is disqualifying.
        self.anchors_missed: Ints = (~self.anchors).sum(axis=1)

    @cached_property
    def nearest(self) -> Bools:
        """(n,). The candidates that pass every anchor or, while none does, the most."""
        nearest: Bools = self.anchors_missed == self.anchors_missed.min()
        return nearest

    @cached_property
    def rows(self) -> Ints:
        """(n,). Equal for candidates that no test tells apart."""
        return label_rows(np.hstack([self.evidence.passed, self.evidence.failed]))

    @cached_property
    def columns(self) -> Ints:
        """(m,). Equal for tests that no candidate tells apart."""
        return label_rows(np.vstack([self.passed, self.failed]).T)

    def update_beliefs(self, generation: int, parameters: Parameters) -> None:
        """Weigh the cells that are new in this generation, in the order of the paper's 3.4.1."""
        noise, rate = parameters.noise, parameters.learning_rate
        # Nobody returns from the dead, so a cell is new just when its row or its column is.
        is_newborn = born_in(generation, self.candidates)
        is_new = is_newborn[:, None] | born_in(generation, self.tests)
        passed, failed = self.passed & is_new, self.failed & is_new
        candidates, tests = log_odds(self.candidates), log_odds(self.tests)

        gain, _ = evidence_on_candidate(np.ones(1), noise)
        candidates = candidates + rate * gain * self.anchors.sum(axis=1) * is_newborn

        gain, loss = evidence_on_test(self._credence(candidates), noise)
        audited = tests + rate * (gain @ passed + loss @ failed)

        # The tests' earlier beliefs, or a candidate would hear its own echo.
        gain, loss = evidence_on_candidate(probability(tests), noise)
        candidates = candidates + rate * (passed @ gain + failed @ loss)

        _record(self.candidates, candidates, self._credence(candidates))
        _record(self.tests, audited, probability(audited))

    def brings_news(self, generation: int) -> bool:
        """Tell whether a contender behaves in a new way, or a test splits the contenders in one."""
        is_newborn = born_in(generation, self.candidates)
        if _has_new_label(self.evidence.groups[self.nearest], is_newborn[self.nearest]):
            return True
        splits = self.passed[self.nearest].T
        is_split = splits.any(axis=1) & ~splits.all(axis=1)
        is_newborn = born_in(generation, self.tests)
        return _has_new_label(label_rows(splits[is_split]), is_newborn[is_split])

    def _credence(self, candidates: Floats) -> Floats:
        return np.where(self.anchors_missed > 0, 0.0, probability(candidates))


def log_odds(individuals: Sequence[Individual]) -> Floats:
    return np.array([individual.belief for individual in individuals], np.float64)


def born_in(generation: int, individuals: Sequence[Individual]) -> Bools:
    return np.array([individual.generation == generation for individual in individuals], bool)


def _has_new_label(labels: Ints, is_newborn: Bools) -> bool:
    return bool(set(labels[is_newborn]) - set(labels[~is_newborn]))


def _record(individuals: Sequence[Individual], beliefs: Floats, probabilities: Floats) -> None:
    for individual, belief, chance in zip(individuals, beliefs, probabilities, strict=True):
        individual.belief = float(belief)
        individual.trail.append(round(float(chance), 4))
