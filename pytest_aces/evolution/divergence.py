"""Divergence discovery: split the candidates that no test tells apart (section 5.3).

An input on which two of them differ gives two rival tests, one for each answer. At least one of
those is wrong, and the beliefs are left to find out which.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pytest_aces.core.matrix import Call
from pytest_aces.evolution import selection
from pytest_aces.evolution.parameters import Parameters
from pytest_aces.evolution.population import Population
from pytest_aces.evolution.protocols import Model, Order, Runner
from pytest_aces.evolution.run import Individual, Operator, Run, Stop, living

Pair = tuple[int, int]


@dataclass
class Divergence:
    run: Run
    population: Population
    parameters: Parameters
    model: Model
    runner: Runner

    def discover(self, room: int) -> None:
        """Add at most ``room`` tests to the run."""
        pairs = list(self._pairs())
        rivals = {pair: self._rivals(pair, self.population.matrix.calls) for pair in pairs}
        # The probes were free. A model is paid only for a pair that may yet win.
        unsplit = [p for p in pairs if not rivals[p] and self.population.nearest[p[0]]]
        unsplit = [pair for pair in unsplit if self._names(pair) not in self.run.compared]
        if unsplit and room > 1 and not self.run.stop:
            calls = self._generated_calls(unsplit)
            rivals.update({pair: self._rivals(pair, calls) for pair in unsplit})

        known = {test.code for test in self.run.tests}
        for pair, inputs in rivals.items():
            for codes in inputs:
                fresh = [code for code in codes if code not in known]
                if len(fresh) <= room:
                    room -= len(fresh)
                    known.update(fresh)
                    for code in fresh:
                        prior = self.parameters.prior_log_odds
                        self.run.add(code, prior, Operator.DIVERGENCE, self._names(pair))

    def _pairs(self) -> Iterator[Pair]:
        """Yield in each group, the best pairs of distinct code.

        Those that probes split come first.
        """
        population = self.population
        groups: dict[int, dict[str | None, int]] = {}
        for i in selection.ranked_candidates(population):
            groups.setdefault(population.rows[i], {}).setdefault(
                population.matrix.rows[i].digest, i
            )

        def promise(pair: Pair) -> tuple[bool, bool]:
            first, second = population.evidence.groups[list(pair)]
            return first == second, self._names(pair) in self.run.compared

        for members in groups.values():
            pairs = sorted(itertools.combinations(members.values(), 2), key=promise)
            yield from pairs[: self.parameters.pairs_per_group]

    def _rivals(self, pair: Pair, calls: Sequence[Call]) -> list[list[str]]:
        """Return two tests for each of the plainest inputs on which the pair differs."""
        found: list[list[str]] = []
        for call in calls:
            first, second = (call.values[i] for i in pair)
            if len(found) == self.parameters.inputs_per_pair:
                break
            if first and second and first.key != second.key:
                one, other = (self.model.pin(call.text, value) for value in (first, second))
                if one and other and one != other:
                    found.append([one, other])
        return found

    def _generated_calls(self, pairs: Sequence[Pair]) -> Sequence[Call]:
        """Have a model write an input generator for each pair, and run them as tests are run."""
        population = self.population
        orders = []
        for number, pair in enumerate(pairs):
            passed = selection.ranked_tests(population, population.passed[pair[0]].nonzero()[0])
            both = [population.candidates[i] for i in pair]
            shared = [population.tests[j] for j in passed]
            orders.append(Order(Operator.DIVERGENCE, number, pair=both, shared=shared))
        written = self.model.write(orders)
        if None in written:
            self.run.stop = Stop.BUDGET
        self.run.compared += map(self._names, pairs)
        generators = [
            Individual(f"test_inputs_{number}", code, 0.0, Operator.DIVERGENCE)
            for number, code in enumerate(code for codes in written for code in codes or ())
        ]
        if not generators:
            return ()
        return self.runner.matrix(population.candidates, living(self.run.tests) + generators).calls

    def _names(self, pair: Pair) -> list[str]:
        return sorted(self.population.candidates[i].name for i in pair)
