"""The generations of a run: the paper's algorithms 1 and 2."""

from __future__ import annotations

import itertools
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from pytest_aces.core.matrix import CURRENT
from pytest_aces.evolution import selection
from pytest_aces.evolution.divergence import Divergence
from pytest_aces.evolution.operators import Planner, sample_orders
from pytest_aces.evolution.parameters import Parameters
from pytest_aces.evolution.population import Population
from pytest_aces.evolution.protocols import Model, Order, Runner
from pytest_aces.evolution.run import Individual, Operator, Run, Stop, living


@dataclass
class Loop:
    run: Run
    parameters: Parameters
    model: Model
    runner: Runner
    generator: random.Random

    def generations(self) -> Iterator[Population]:
        """Go on from where the run is. At each yield, it and the generator may be saved."""
        run, parameters = self.run, self.parameters
        has_tests = parameters.max_tests or parameters.max_differential
        population = self._execute() if run.generation else None
        if population and (run.stop or run.generation >= parameters.generations):
            run.stop = run.stop or Stop.GENERATIONS
            yield population
        while not run.stop:
            run.generation += 1
            if population is None:
                self._sample_what_is_missing()
            # New tests cannot help while every candidate is disqualified by an anchor.
            elif has_tests and run.generation % 2 == 0 and not population.anchors_missed.all():
                self._breed_tests(population)
            else:
                self._breed_candidates(population)
            population = self._execute()
            population.update_beliefs(run.generation, parameters)
            run.stop = run.stop or self._reason_to_stop(population)
            yield population

    def _execute(self) -> Population:
        """Run the population. What cannot run is left out, and the rest is asked for again."""
        candidates, tests = living(self.run.candidates), living(self.run.tests)
        population = Population(candidates, tests, self.runner.matrix(candidates, tests))
        has_run = (population.passed | population.failed).T
        unfit = [
            c for c, row in zip(candidates, population.matrix.rows, strict=True) if row.problem
        ]
        if not unfit and candidates:
            unfit = [test for test, cells in zip(tests, has_run, strict=True) if not cells.any()]
        for individual in unfit:
            individual.is_alive = False
            self.run.drop("cannot run")
        return self._execute() if unfit else population

    def _reason_to_stop(self, population: Population) -> Stop | None:
        run = self.run
        if not population.candidates:
            return Stop.NO_CANDIDATE
        is_unsettled = population.anchors_missed.all() or population.brings_news(run.generation)
        run.idle = 0 if is_unsettled else run.idle + 1
        if 0 < self.parameters.patience <= run.idle:
            return Stop.SETTLED
        return Stop.GENERATIONS if run.generation >= self.parameters.generations else None

    def _sample_what_is_missing(self) -> None:
        run, wanted = self.run, self.parameters
        candidates = wanted.candidates - len(run.candidates)
        tests = max(min(wanted.tests, wanted.max_tests) - len(run.tests), 0)
        start = self._execute() if run.candidates and candidates > 0 and wanted.debug else None
        if start and start.candidates[:1] and start.anchors_missed.all():
            # Mending what is there is the likeliest fix, and tests are of no use until one exists.
            failures = self._planner(start).failures(0)
            mending = Order(Operator.DEBUG, 0, start.candidates[:1], failures=failures)
            self._fulfil([mending, *sample_orders(candidates - 1, 0)])
        else:
            self._fulfil(sample_orders(candidates, tests))

    def _breed_candidates(self, population: Population) -> None:
        parameters, everyone = self.parameters, population.candidates
        cap, elitism = parameters.max_candidates, parameters.candidate_elitism
        wanted = _offspring(len(everyone), parameters.candidate_offspring, elitism, cap)
        if born := self._breed(wanted, self._planner(population).order_candidate):
            elites = selection.candidate_elites(population, elitism, cap - born)
            # The code on disk is what every other candidate has to beat.
            _cull(everyone, (i for i, c in enumerate(everyone) if c.name != CURRENT), elites)

    def _breed_tests(self, population: Population) -> None:
        parameters, units = self.parameters, population.units
        cap = parameters.max_tests
        if not units:
            self._fulfil(sample_orders(0, min(parameters.tests, cap)))
        else:
            wanted = _offspring(len(units), parameters.test_offspring, parameters.test_elitism, cap)
            if born := self._breed(wanted, self._planner(population).order_test):
                _cull(population.tests, units, selection.test_elites(population, units, cap - born))

        if cap := parameters.max_differential:
            elites = selection.test_elites(population, population.rivals, cap)
            _cull(population.tests, population.rivals, elites)
            divergence = Divergence(self.run, population, parameters, self.model, self.runner)
            divergence.discover(room=cap - len(elites))

    def _breed(self, wanted: int, order: Callable[[int], Order]) -> int:
        """Return how many children were born."""
        born, numbers = 0, itertools.count()
        for _ in range(self.parameters.attempts):
            if born < wanted and not self.run.stop:
                born += self._fulfil([order(next(numbers)) for _ in range(wanted - born)])
        return born

    def _fulfil(self, orders: Sequence[Order]) -> int:
        born = 0
        for order, codes in zip(orders, self.model.write(orders), strict=True):
            if codes is None:
                self.run.stop = Stop.BUDGET
            belief = min((p.belief for p in order.parents), default=self.parameters.prior_log_odds)
            for code in codes or ():
                self.run.add(code, belief, order.operator, [p.name for p in order.parents])
                born += 1
        return born

    def _planner(self, population: Population) -> Planner:
        return Planner(population, self.parameters, self.runner, self.generator)


def begin(number: int, candidates: dict[str, str], tests: dict[str, str], prior: float) -> Run:
    """Return a run that starts from this code, by name."""
    return Run(
        number,
        candidates=[Individual(n, code, prior, Operator.POOL) for n, code in candidates.items()],
        tests=[Individual(n, code, prior, Operator.POOL) for n, code in tests.items()],
    )


def _offspring(size: int, rate: float, elitism: float, cap: int) -> int:
    """Return as many offspring as the rate asks for, short of crowding out the elites."""
    reserved = selection.share(min(size, cap), elitism)
    return min(selection.share(size, rate), max(cap - reserved, min(cap - 1, 1)))


def _cull(everyone: Sequence[Individual], among: Iterable[int], elites: Sequence[int]) -> None:
    for place in among:
        everyone[place].is_alive = place in elites
