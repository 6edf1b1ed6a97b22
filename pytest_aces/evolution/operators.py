"""Choose an operator and its parents, and gather what the model must be shown (section 5)."""

from __future__ import annotations

import math
import random
from dataclasses import dataclass

import numpy as np

from pytest_aces.evolution import selection
from pytest_aces.evolution.parameters import Parameters
from pytest_aces.evolution.population import Population
from pytest_aces.evolution.protocols import Failure, Order, Runner
from pytest_aces.evolution.run import Operator
from pytest_aces.generation.rounds import TESTS_PER_REQUEST


def sample_orders(candidates: int, tests: int) -> list[Order]:
    """Order the two kinds in turn, so that a budget that runs out leaves some of each."""
    requests = math.ceil(tests / TESTS_PER_REQUEST)
    orders = [Order(Operator.SAMPLE, number) for number in range(candidates)]
    for number in range(requests):
        count = len(range(number, tests, requests))
        orders.append(Order(Operator.SAMPLE_TESTS, number, count=count))
    return sorted(orders, key=lambda order: order.number)


@dataclass
class Planner:
    population: Population
    parameters: Parameters
    runner: Runner
    generator: random.Random

    def order_candidate(self, number: int) -> Order:
        population, rates = self.population, self.parameters
        everyone = range(len(population.candidates))
        fails = population.evidence.failed.any(axis=1)
        # Once a candidate passes every anchor, one that does not is not worth mending.
        is_eligible = population.nearest | population.anchors_missed.all()
        failing = np.flatnonzero(fails & is_eligible).tolist()
        operator = self._choose(
            {
                Operator.REIMPLEMENT: rates.reimplement,
                Operator.DEBUG: rates.debug * bool(failing),
                Operator.SEMANTIC_CROSSOVER: rates.semantic_crossover * (len(everyone) > 1),
            }
        )
        among = failing if operator is Operator.DEBUG else everyone
        count = 2 if operator is Operator.SEMANTIC_CROSSOVER else 1
        drawn = selection.draw_candidates(population, among, count, self.generator)
        failures = self.failures(drawn[0]) if operator is Operator.DEBUG else []
        return Order(operator, number, [population.candidates[i] for i in drawn], failures=failures)

    def order_test(self, number: int) -> Order:
        population, rates, units = self.population, self.parameters, self.population.units
        everyone = range(len(population.candidates))
        operator = self._choose(
            {
                Operator.EDGE_CASE: rates.edge_case,
                Operator.DISCRIMINATE: rates.discriminate * (len(everyone) > 1),
                Operator.COMPLEMENTARY_CROSSOVER: rates.complementary_crossover * (len(units) > 1),
            }
        )
        count = 2 if operator is Operator.COMPLEMENTARY_CROSSOVER else 1
        drawn = selection.draw_tests(population, units, count, self.generator)
        pair = []
        if operator is Operator.DISCRIMINATE:
            pair = selection.draw_candidates(population, everyone, 2, self.generator)
            pair.sort(key=selection.ranked_candidates(population).index)
        return Order(
            operator,
            number,
            parents=[population.tests[j] for j in drawn],
            pair=[population.candidates[i] for i in pair],
            passes=[bool(population.passed[i, drawn[0]]) for i in pair],
        )

    def failures(self, candidate: int) -> list[Failure]:
        """Return its failing anchors and then, as far as there is room, tests drawn by rank of
        belief.
        """
        population, room = self.population, self.parameters.failures_shown
        every = population.matrix.columns
        failed = [every[j] for j in np.flatnonzero(population.evidence.failed[candidate])]
        columns = [column for column in failed if column.anchor][:room]
        generated = [column for column in every if not column.anchor]
        ranked = selection.ranked_tests(population, np.flatnonzero(population.failed[candidate]))
        drawn = selection.draw_by_rank(ranked, room - len(columns), self.generator)
        columns += [generated[j] for j in drawn]
        outputs = self.runner.explain(population.candidates[candidate], columns)
        return [Failure(c.anchor, output) for c, output in zip(columns, outputs, strict=True)]

    def _choose(self, rates: dict[Operator, float]) -> Operator:
        """Choose an operator. The first needs only a parent, so it stands in when no other can."""
        if not any(rates.values()):
            return next(iter(rates))
        return self.generator.choices(list(rates), list(rates.values()))[0]
