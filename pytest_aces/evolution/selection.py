"""Who survives, who becomes a parent, and who wins. Each is a position in the ``Population``."""

from __future__ import annotations

import math
import random
from collections.abc import Iterable, Sequence

import numpy as np

from pytest_aces.core.matrix import CURRENT
from pytest_aces.evolution.population import Population, log_odds
from pytest_aces.scoring.arrays import Floats, Ints
from pytest_aces.scoring.bace import probability

#: While no candidate passes every anchor, each further one missed divides its chances by this.
_ANCHOR_ODDS = 10.0
#: Beliefs that agree to this many places differ only by the order of a summation.
_PLACES = 9


def share(size: int, rate: float) -> int:
    """Round the share up, but not for the error in a product such as 100 * 0.07."""
    return math.ceil(round(size * rate, _PLACES))


def ranked_candidates(population: Population) -> list[int]:
    """Rank by anchors, then by belief. On a tie ``current`` comes first, and then the newest."""

    def merit(i: int) -> tuple[int, float, bool, int]:
        candidate = population.candidates[i]
        belief = round(candidate.belief, _PLACES)
        return -population.anchors_missed[i], belief, candidate.name == CURRENT, i

    return sorted(range(len(population.candidates)), key=merit, reverse=True)


def ranked_tests(population: Population, among: Iterable[int]) -> list[int]:
    return sorted(among, key=lambda j: -round(population.tests[j].belief, _PLACES))


def winner(population: Population) -> int:
    """Return the most probable candidate, or ``current`` if nothing that was run tells the two
    apart.

    A child inherits a belief and is then tested afresh, so it can outgrow a parent that does
    just the same. That is no reason to change the user's code.
    """
    first, groups = ranked_candidates(population)[0], population.evidence.groups
    alike = np.flatnonzero(groups == groups[first])
    return next((int(i) for i in alike if population.candidates[i].name == CURRENT), first)


def candidate_elites(population: Population, rate: float, room: int) -> list[int]:
    """Return the best few and the best of each behaviour, without the least probable if room is
    short.
    """
    ranked = ranked_candidates(population)
    chosen = {*ranked[: share(len(ranked), rate)], *_representatives(ranked, population.rows)}
    return [i for i in ranked if i in chosen][:room]


def test_elites(population: Population, among: Iterable[int], room: int) -> list[int]:
    """Return the most probable test of each column."""
    return _representatives(ranked_tests(population, among), population.columns)[:room]


def draw_candidates(
    population: Population, among: Sequence[int], count: int, generator: random.Random
) -> list[int]:
    """Draw by roulette. One that fails an anchor is drawn only when none is left that does not."""
    left, drawn = list(among), []
    chances = probability(log_odds(population.candidates))
    for _ in range(min(count, len(left))):
        missed = population.anchors_missed[left]
        closeness = _ANCHOR_ODDS ** (missed.min() - missed) if missed.min() else missed == 0
        drawn.append(left.pop(_spin(chances[left] * closeness, generator)))
    return drawn


def draw_tests(
    population: Population, among: Sequence[int], count: int, generator: random.Random
) -> list[int]:
    """Draw by roulette."""
    left, chances = list(among), probability(log_odds(population.tests))
    return [left.pop(_spin(chances[left], generator)) for _ in range(min(count, len(left)))]


def draw_by_rank(ranked: Sequence[int], count: int, generator: random.Random) -> list[int]:
    """Draw by lot. The last has one, the one before it two, and so on. The order is kept."""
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
