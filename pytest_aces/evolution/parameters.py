"""``[tool.aces.evolve]``. The defaults are those of the paper and its authors' configuration."""

from __future__ import annotations

import dataclasses
import math
import typing
from dataclasses import dataclass
from typing import Any

from pytest_aces.core.errors import AcesError, did_you_mean
from pytest_aces.core.settings import Settings, read_table
from pytest_aces.scoring.bace import LEARNING_RATE, PAPER, PRIOR, Noise

_MOST = 1000
_POSITIVE = "generations max_candidates failures_shown attempts".split()
_PROBABILITIES = "prior alpha beta gamma".split()
_RATES = "learning_rate candidate_offspring candidate_elitism test_offspring test_elitism".split()


@dataclass(frozen=True)
class Parameters:
    """Each field is a setting, written with hyphens. ``docs/evolve.md`` describes them."""

    generations: int = 10
    #: Stop after this many generations in a row that bring nothing new. 0 never stops early.
    patience: int = 2
    #: How often to ask for a child, when replies are unusable or repeat what is there.
    attempts: int = 2

    candidates: int = 10
    max_candidates: int = 15
    candidate_offspring: float = 0.3
    candidate_elitism: float = 0.3
    debug: float = 0.6
    reimplement: float = 0.2
    semantic_crossover: float = 0.2
    failures_shown: int = 10

    tests: int = 20
    max_tests: int = 20
    test_offspring: float = 0.8
    test_elitism: float = 0.4
    discriminate: float = 0.5
    edge_case: float = 0.3
    complementary_crossover: float = 0.2

    max_differential: int = 100
    pairs_per_group: int = 5
    inputs_per_pair: int = 5

    prior: float = PRIOR
    learning_rate: float = LEARNING_RATE
    alpha: float = PAPER.alpha
    beta: float = PAPER.beta
    gamma: float = PAPER.gamma

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            least = int(name in _POSITIVE)
            if name in _PROBABILITIES:
                is_valid, rule = 0 < value < 1, "above 0 and below 1"
            elif name in _RATES:
                is_valid, rule = 0 < value <= 1, "above 0 and at most 1"
            else:
                is_valid, rule = least <= value <= _MOST, f"from {least} to {_MOST}"
            if not is_valid:
                raise AcesError(f"{name.replace('_', '-')} must be {rule}, not {value}.")
        if not self.debug + self.reimplement + self.semantic_crossover:
            raise AcesError("debug, reimplement and semantic-crossover cannot all be 0.")
        if not self.discriminate + self.edge_case + self.complementary_crossover:
            raise AcesError("discriminate, edge-case and complementary-crossover cannot all be 0.")

    @property
    def noise(self) -> Noise:
        return Noise(self.alpha, self.beta, self.gamma)

    @property
    def prior_log_odds(self) -> float:
        return math.log(self.prior / (1 - self.prior))


PRESETS = {
    "paper": Parameters(),
    # Some 25 short requests, where the paper's settings make well over 100.
    "small": Parameters(
        generations=7,
        attempts=1,
        candidates=3,
        max_candidates=6,
        candidate_offspring=0.5,
        failures_shown=2,
        tests=4,
        max_tests=8,
        test_offspring=0.4,
        max_differential=10,
        pairs_per_group=1,
        inputs_per_pair=2,
    ),
}


def read_parameters(settings: Settings, preset: str | None = None, **flags: Any) -> Parameters:
    """Read each parameter from its flag, if that is not None, then its setting, then the preset."""
    shared = {"candidates": settings.candidates, "tests": settings.tests}
    try:
        table = read_table(settings.evolve, {**typing.get_type_hints(Parameters), "preset": str})
        named = table.pop("preset", "paper")
        if named not in PRESETS:
            raise AcesError(f"there is no preset {named!r}.{did_you_mean(named, PRESETS)}")
        base = dataclasses.replace(PRESETS[preset or named], **table)
    except AcesError as error:
        raise AcesError(f"[tool.aces.evolve] in pyproject.toml: {error}") from None
    given = _without_none(shared) | table | _without_none(flags)
    # Whoever asks for a larger population than a preset allows means its cap to follow.
    for size in shared.keys() & given.keys():
        given.setdefault(f"max_{size}", max(given[size], getattr(base, f"max_{size}")))
    return dataclasses.replace(base, **given)


def _without_none(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
