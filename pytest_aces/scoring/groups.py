"""Find the rows of a matrix that are alike."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pytest_aces.scoring.arrays import Bools, Ints

#: Stands for a value that was not observed.
UNKNOWN = -1


def label(keys: Iterable[Hashable]) -> Ints:
    """Number the distinct keys from 0, in order of first appearance."""
    seen: dict[Hashable, int] = {}
    return np.array([seen.setdefault(key, len(seen)) for key in keys], np.intp)


def label_rows(matrix: NDArray[Any]) -> Ints:
    return label(row.tobytes() for row in matrix)


def copies(labels: Ints) -> Ints:
    """Count for each entry how many have its label."""
    return np.bincount(labels)[labels]


def firsts(labels: Ints) -> Ints:
    """Return where each label first appears."""
    return np.unique(labels, return_index=True)[1]


def group_rows(outcomes: Bools, values: Ints) -> Ints:
    """Label rows that have equal outcomes and equal values.

    A missing value is no difference: a row with gaps joins the fuller row that it matches,
    provided that there is only one.
    """
    by_outcome = label_rows(outcomes)
    groups = label(zip(by_outcome, label_rows(values), strict=True))
    known = values != UNKNOWN
    amount = known.sum(axis=1)
    leaders = firsts(groups)
    parent = np.arange(len(leaders))
    for row in leaders[np.argsort(-amount[leaders])]:
        fuller = leaders[(by_outcome[leaders] == by_outcome[row]) & (amount[leaders] > amount[row])]
        matches = fuller[((values[fuller] == values[row]) | ~known[row]).all(axis=1)]
        if len(homes := np.unique(parent[groups[matches]])) == 1:
            parent[groups[row]] = homes[0]
    return label(parent[groups])
