"""Who survives, who becomes a parent, and who wins. Each is a position in the ``Standing``."""

from __future__ import annotations

import math
import random
from collections.abc import Iterable, Sequence

import numpy as np

from pytest_aces.evolution.standing import Standing, log_odds
from pytest_aces.matrix import CURRENT
from pytest_aces.scoring.bace import probability
from pytest_aces.scoring.evidence import Floats, Ints

#: While no candidate passes every anchor, each further one missed divides its chances by this.
_ANCHOR_ODDS = 10.0
#: Beliefs that agree to this many places differ only by the order of a summation.
_PLACES = 9


def share(size: int, rate: float) -> int:
    """Rounded up, but not for the error in a product such as 100 * 0.07."""
    return math.ceil(round(size * rate, _PLACES))


def ranked_candidates(standing: Standing) -> list[int]:
    """By anchors, then by belief. On a tie ``current`` comes first, and then the newest."""

    def merit(i: int) -> tuple[int, float, bool, int]:
        candidate = standing.candidates[i]
        belief = round(candidate.belief, _PLACES)
        return -standing.anchors_missed[i], belief, candidate.name == CURRENT, i

    return sorted(range(len(standing.candidates)), key=merit, reverse=True)


def ranked_tests(standing: Standing, among: Iterable[int]) -> list[int]:
    return sorted(among, key=lambda j: -round(standing.tests[j].belief, _PLACES))


def winner(standing: Standing) -> int:
    """The most probable candidate, or ``current`` if nothing that was run tells the two apart.

    A child inherits a belief and is then tested afresh, so it can outgrow a parent that does
    just the same. That is no reason to change the user's code.
    """
    first, groups = ranked_candidates(standing)[0], standing.evidence.groups
    alike = np.flatnonzero(groups == groups[first])
    return next((int(i) for i in alike if standing.candidates[i].name == CURRENT), first)


def candidate_elites(standing: Standing, rate: float, room: int) -> list[int]:
    """The best few and the best of each behaviour, without the least probable if room is short."""
    ranked = ranked_candidates(standing)
    chosen = {*ranked[: share(len(ranked), rate)], *_representatives(ranked, standing.rows)}
    return [i for i in ranked if i in chosen][:room]


def test_elites(standing: Standing, among: Iterable[int], room: int) -> list[int]:
    """The most probable test of each column."""
    return _representatives(ranked_tests(standing, among), standing.columns)[:room]


def draw_candidates(
    standing: Standing, among: Sequence[int], count: int, generator: random.Random
) -> list[int]:
    """By roulette. One that fails an anchor is drawn only when none is left that does not."""
    left, drawn = list(among), []
    chances = probability(log_odds(standing.candidates))
    for _ in range(min(count, len(left))):
        missed = standing.anchors_missed[left]
        closeness = _ANCHOR_ODDS ** (missed.min() - missed) if missed.min() else missed == 0
        drawn.append(left.pop(_spin(chances[left] * closeness, generator)))
    return drawn


def draw_tests(
    standing: Standing, among: Sequence[int], count: int, generator: random.Random
) -> list[int]:
    """By roulette."""
    left, chances = list(among), probability(log_odds(standing.tests))
    return [left.pop(_spin(chances[left], generator)) for _ in range(min(count, len(left)))]


def draw_by_rank(ranked: Sequence[int], count: int, generator: random.Random) -> list[int]:
    """The last has one lot, the one before it two, and so on. The order is kept."""
    left = list(range(len(ranked)))
    lots = np.arange(len(ranked), 0, -1, dtype=np.float64)
    drawn = [left.pop(_spin(lots[left], generator)) for _ in range(min(count, len(left)))]
    return [ranked[place] for place in sorted(drawn)]


def _representatives(ranked: Sequence[int], labels: Ints) -> list[int]:
    firsts: dict[int, int] = {}
    for place in ranked:
        firsts.setdefault(labels[place], place)
    return list(firsts.values())


def _spin(weights: Floats, generator: random.Random) -> int:
    # Far enough below zero, log-odds are a probability of exactly 0.
    [place] = generator.choices(range(len(weights)), weights.tolist() if weights.any() else None)
    return place
