"""Choose a few inputs that show how the groups differ."""

from __future__ import annotations

from collections import Counter

import numpy as np

from pytest_aces.core.result import Answer, Difference
from pytest_aces.scoring.agreement import answered
from pytest_aces.scoring.groups import UNKNOWN
from pytest_aces.scoring.ranked_matrix import RankedMatrix

#: More than this would not be read.
LIMIT = 10


def differences(ranked: RankedMatrix) -> list[Difference]:
    """Find the plainest input that tells ``current``, and then each group, from the first."""
    calls, values = ranked.matrix.calls, ranked.evidence.values
    if not calls or not ranked.order:
        return []

    def plainness(k: int) -> tuple[bool, int, str]:
        return not calls[k].columns, len(calls[k].text), calls[k].text

    first, *others = ranked.order
    others.sort(key=lambda i: i != ranked.current)
    chosen = sorted(_where_current_is_alone(ranked), key=plainness)[:1]
    for other in others:
        known = (values[first] != UNKNOWN) & (values[other] != UNKNOWN)
        apart = known & (values[first] != values[other])
        if apart.any() and not apart[chosen].any():
            chosen.append(min(np.flatnonzero(apart).tolist(), key=plainness))
        if len(chosen) == LIMIT:
            break
    return [
        Difference(calls[k].text, not calls[k].columns, answers(ranked, k), _is_pinned(ranked, k))
        for k in chosen
    ]


def _is_pinned(ranked: RankedMatrix, call: int) -> bool:
    evidence, columns = ranked.evidence, list(ranked.matrix.calls[call].columns)
    return ranked.current is not None and bool(
        (evidence.anchor & evidence.passed[0])[columns].any()
    )


def _where_current_is_alone(ranked: RankedMatrix) -> list[int]:
    """Return calls on which nobody agrees with it, and most of the others agree on an answer."""
    values, is_answer = ranked.evidence.values, answered(ranked.evidence)
    found = []
    for k in range(values.shape[1]) if ranked.current is not None else ():
        own, others = values[0, k], values[1:, k]
        camps = Counter(others[is_answer[1:, k]].tolist())
        if (
            own != UNKNOWN
            and own not in others
            and not _is_pinned(ranked, k)
            and 3 * max(camps.values(), default=0) >= 2 * max(len(others), 3)
        ):
            found.append(k)
    return found


def answers(ranked: RankedMatrix, call: int) -> list[Answer]:
    """Return who gives which value for that call, the best-ranked candidate's first."""
    by_key: dict[str, Answer] = {}
    for i in ranked.order:
        if value := ranked.value(i, call):
            answer = by_key.setdefault(value.key, Answer(value.text, value.raised, []))
            answer.candidates.append(ranked.rows[i].name)
    return list(by_key.values())
