"""What the loop is handed, apart from a random generator."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from pytest_aces.core.matrix import Column, Matrix, Value
from pytest_aces.evolution.run import Individual, Operator


@dataclass(frozen=True)
class Failure:
    is_anchor: bool
    #: pytest's own account.
    output: str


@dataclass(frozen=True)
class Order:
    """One use of an operator."""

    operator: Operator
    #: Tells it from the operator's other uses in this generation.
    number: int
    #: A child starts with the least of their beliefs.
    parents: Sequence[Individual] = ()
    #: The candidates to tell apart, the more probable first, and whether each passes the parent.
    pair: Sequence[Individual] = ()
    passes: Sequence[bool] = ()
    #: For divergence: tests that both of the pair pass.
    shared: Sequence[Individual] = ()
    #: For debug, the most trusted first.
    failures: Sequence[Failure] = ()
    #: How many tests to write.
    count: int = 1


class Model(Protocol):
    def write(self, orders: Sequence[Order]) -> list[list[str] | None]:
        """Return the code that each order gave, or None if the budget did not reach it.

        An order for divergence gives a test that calls the target with many inputs.
        """

    def pin(self, call: str, value: Value) -> str | None:
        """Return a test that the call gives this value, if one can be written. It costs nothing."""


class Runner(Protocol):
    def matrix(self, candidates: Sequence[Individual], tests: Sequence[Individual]) -> Matrix:
        """Return a row for each candidate.

        The columns are the anchors and then one for each test.
        """

    def explain(self, candidate: Individual, columns: Sequence[Column]) -> list[str]:
        """Return how the candidate fails each of these columns of the latest matrix."""
