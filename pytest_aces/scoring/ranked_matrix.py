"""The candidates that have a say, with everything known about them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pytest_aces.core.matrix import CURRENT, Matrix, Row, Value
from pytest_aces.scoring.encoding import encode
from pytest_aces.scoring.evidence import Evidence, Method
from pytest_aces.scoring.groups import label
from pytest_aces.scoring.ranking import Ranking, rank


@dataclass(frozen=True, eq=False)
class RankedMatrix:
    """Candidates that could not run are left out. The others go by name, after ``current``."""

    matrix: Matrix
    #: Where each candidate is in ``matrix.rows``.
    places: list[int]
    evidence: Evidence
    ranking: Ranking

    @classmethod
    def of(cls, matrix: Matrix, method: Method) -> RankedMatrix:
        evidence = encode(matrix, places := places_of(matrix))
        return cls(matrix, places, evidence, rank(evidence, method))

    @cached_property
    def rows(self) -> list[Row]:
        return [self.matrix.rows[i] for i in self.places]

    @cached_property
    def current(self) -> int | None:
        return 0 if self.rows and self.rows[0].name == CURRENT else None

    @cached_property
    def outcomes(self) -> list[tuple[str, ...]]:
        return [tuple(cell.outcome for cell in row.cells) for row in self.rows]

    @cached_property
    def groups(self) -> list[int]:
        """Numbered in order of rank. Unlike scoring, a report tells a hang from a failure."""
        by_rank = np.argsort(self.ranking.ranks, kind="stable")
        groups = np.empty_like(by_rank)
        groups[by_rank] = label((self.evidence.groups[i], self.outcomes[i]) for i in by_rank)
        return [int(group) for group in groups]

    @cached_property
    def order(self) -> list[int]:
        """Within a group, the one that changes least of ``current`` comes first."""
        old = set() if self.current is None else _lines(self.rows[self.current])
        changes = [len(old ^ _lines(row)) if old else 0 for row in self.rows]
        ranks, groups = self.ranking.ranks, self.groups
        return sorted(range(len(self.rows)), key=lambda i: (ranks[i], groups[i], changes[i]))

    def value(self, candidate: int, call: int) -> Value | None:
        return self.matrix.calls[call].values[self.places[candidate]]


def places_of(matrix: Matrix) -> list[int]:
    places = [i for i, row in enumerate(matrix.rows) if row.problem is None]
    return sorted(places, key=lambda i: (matrix.rows[i].name != CURRENT, matrix.rows[i].name))


def _lines(row: Row) -> set[str]:
    return set(filter(None, map(str.strip, row.code.splitlines())))
