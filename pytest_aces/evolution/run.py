"""The state of an evolution, as plain data."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum


class Operator(str, Enum):
    """How a candidate or a test came about."""

    POOL = "pool"
    SAMPLE = "sample"
    DEBUG = "debug"
    REIMPLEMENT = "reimplement"
    SEMANTIC_CROSSOVER = "semantic-crossover"
    SAMPLE_TESTS = "sample-tests"
    DISCRIMINATE = "discriminate"
    EDGE_CASE = "edge-case"
    COMPLEMENTARY_CROSSOVER = "complementary-crossover"
    DIVERGENCE = "divergence"

    def __str__(self) -> str:
        return self.value

    @property
    def makes_candidates(self) -> bool:
        return self in (
            Operator.SAMPLE,
            Operator.DEBUG,
            Operator.REIMPLEMENT,
            Operator.SEMANTIC_CROSSOVER,
        )


class Stop(str, Enum):
    GENERATIONS = "it reached the last generation"
    BUDGET = "the token budget ran out"
    SETTLED = "nothing was left to learn"
    NO_CANDIDATE = "no candidate could run"


@dataclass(eq=False)
class Individual:
    """A candidate or a generated test."""

    name: str
    code: str
    #: In log-odds. A failed anchor is kept out of it, or no child could ever mend one.
    belief: float
    operator: Operator = Operator.POOL
    parents: list[str] = field(default_factory=list)
    generation: int = 1
    is_alive: bool = True
    #: The probability that it is right, after each generation that it lived through.
    trail: list[float] = field(default_factory=list)


@dataclass
class Run:
    #: Counts the evolutions of one target, so that each has names and samples of its own.
    number: int = 1
    #: From 1.
    generation: int = 0
    #: All that ever lived, the oldest first.
    candidates: list[Individual] = field(default_factory=list)
    tests: list[Individual] = field(default_factory=list)
    #: The pairs of candidates that a model was asked to tell apart.
    compared: list[list[str]] = field(default_factory=list)
    #: Generations in a row that brought nothing new.
    idle: int = 0
    tokens: int = 0
    #: Why replies, or parts of them, were left out, and how often.
    dropped: dict[str, int] = field(default_factory=dict)
    stop: Stop | None = None

    def add(self, code: str, belief: float, operator: Operator, parents: list[str]) -> Individual:
        everyone = self.candidates if operator.makes_candidates else self.tests
        serial = 1 + sum(other.operator is not Operator.POOL for other in everyone)
        name = f"{'' if operator.makes_candidates else 'test_'}evo{self.number}_{serial:02}"
        everyone.append(Individual(name, code, belief, operator, parents, self.generation))
        return everyone[-1]

    def drop(self, reason: str) -> None:
        self.dropped[reason] = self.dropped.get(reason, 0) + 1


def living(everyone: list[Individual]) -> list[Individual]:
    return [individual for individual in everyone if individual.is_alive]
