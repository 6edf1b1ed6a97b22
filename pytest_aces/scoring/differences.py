"""Choose a few inputs that show how the groups differ."""

from __future__ import annotations

import numpy as np

from pytest_aces.scoring.groups import UNKNOWN
from pytest_aces.scoring.ranked_matrix import RankedMatrix
from pytest_aces.vocabulary.result import Answer, Difference

#: More than this would not be read.
LIMIT = 10


def differences(ranked: RankedMatrix) -> list[Difference]:
    """For ``current`` and then each group, the plainest input that tells it from the first."""
    calls, values = ranked.matrix.calls, ranked.evidence.values
    if not calls or not ranked.order:
        return []
    first, *others = ranked.order
    others.sort(key=lambda i: i != ranked.current)
    chosen: list[int] = []
    for other in others:
        known = (values[first] != UNKNOWN) & (values[other] != UNKNOWN)
        apart = known & (values[first] != values[other])
        if apart.any() and not apart[chosen].any():
            options = np.flatnonzero(apart).tolist()
            chosen.append(
                min(
                    options, key=lambda k: (not calls[k].columns, len(calls[k].text), calls[k].text)
                )
            )
        if len(chosen) == LIMIT:
            break
    return [Difference(calls[k].text, not calls[k].columns, answers(ranked, k)) for k in chosen]


def answers(ranked: RankedMatrix, call: int) -> list[Answer]:
    """Who gives which value for that call, the best-ranked candidate's first."""
    by_key: dict[str, Answer] = {}
    for i in ranked.order:
        if value := ranked.value(i, call):
            answer = by_key.setdefault(value.key, Answer(value.text, value.raised, []))
            answer.candidates.append(ranked.rows[i].name)
    return list(by_key.values())
