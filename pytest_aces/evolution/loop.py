"""The generations of a run: the paper's algorithms 1 and 2."""

from __future__ import annotations

import itertools
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from pytest_aces.evolution import selection
from pytest_aces.evolution.divergence import Divergence
from pytest_aces.evolution.operators import Planner, sample_orders
from pytest_aces.evolution.parameters import Parameters
from pytest_aces.evolution.protocols import Model, Order, Runner
from pytest_aces.evolution.run import Individual, Operator, Run, Stop, living
from pytest_aces.evolution.standing import Standing
from pytest_aces.matrix import CURRENT


@dataclass
class Loop:
    run: Run
    parameters: Parameters
    model: Model
    runner: Runner
    generator: random.Random

    def generations(self) -> Iterator[Standing]:
        """Go on from where the run is. At each yield, it and the generator may be saved."""
        run, parameters = self.run, self.parameters
        has_tests = parameters.max_tests or parameters.max_differential
        standing = self._execute() if run.generation else None
        if standing and (run.stop or run.generation >= parameters.generations):
            run.stop = run.stop or Stop.GENERATIONS
            yield standing
        while not run.stop:
            run.generation += 1
            if standing is None:
                self._sample_what_is_missing()
            elif has_tests and run.generation % 2 == 0:
                self._breed_tests(standing)
            else:
                self._breed_candidates(standing)
            standing = self._execute()
            standing.update_beliefs(run.generation, parameters)
            run.stop = run.stop or self._reason_to_stop(standing)
            yield standing

    def _execute(self) -> Standing:
        """Whatever turns out unable to run is left out, and the rest is asked for again."""
        candidates, tests = living(self.run.candidates), living(self.run.tests)
        standing = Standing(candidates, tests, self.runner.matrix(candidates, tests))
        has_run = (standing.passed | standing.failed).T
        unfit = [c for c, row in zip(candidates, standing.matrix.rows, strict=True) if row.problem]
        if not unfit and candidates:
            unfit = [test for test, cells in zip(tests, has_run, strict=True) if not cells.any()]
        for individual in unfit:
            individual.is_alive = False
            self.run.drop("cannot run")
        return self._execute() if unfit else standing

    def _reason_to_stop(self, standing: Standing) -> Stop | None:
        run = self.run
        if not standing.candidates:
            return Stop.NO_CANDIDATE
        is_unsettled = standing.anchors_missed.all() or standing.brings_news(run.generation)
        run.idle = 0 if is_unsettled else run.idle + 1
        if 0 < self.parameters.patience <= run.idle:
            return Stop.SETTLED
        return Stop.GENERATIONS if run.generation >= self.parameters.generations else None

    def _sample_what_is_missing(self) -> None:
        run, wanted = self.run, self.parameters
        tests = min(wanted.tests, wanted.max_tests) - len(run.tests)
        self._fulfil(sample_orders(wanted.candidates - len(run.candidates), max(tests, 0)))

    def _breed_candidates(self, standing: Standing) -> None:
        parameters, everyone = self.parameters, standing.candidates
        cap, elitism = parameters.max_candidates, parameters.candidate_elitism
        wanted = _offspring(len(everyone), parameters.candidate_offspring, elitism, cap)
        if born := self._breed(wanted, self._planner(standing).order_candidate):
            elites = selection.candidate_elites(standing, elitism, cap - born)
            # The code on disk is what every other candidate has to beat.
            _cull(everyone, (i for i, c in enumerate(everyone) if c.name != CURRENT), elites)

    def _breed_tests(self, standing: Standing) -> None:
        parameters, units = self.parameters, standing.units
        cap = parameters.max_tests
        if not units:
            self._fulfil(sample_orders(0, min(parameters.tests, cap)))
        else:
            wanted = _offspring(len(units), parameters.test_offspring, parameters.test_elitism, cap)
            if born := self._breed(wanted, self._planner(standing).order_test):
                _cull(standing.tests, units, selection.test_elites(standing, units, cap - born))

        if cap := parameters.max_differential:
            elites = selection.test_elites(standing, standing.rivals, cap)
            _cull(standing.tests, standing.rivals, elites)
            divergence = Divergence(self.run, standing, parameters, self.model, self.runner)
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

    def _planner(self, standing: Standing) -> Planner:
        return Planner(standing, self.parameters, self.runner, self.generator)


def begin(number: int, candidates: dict[str, str], tests: dict[str, str], prior: float) -> Run:
    """A run that starts from this code, by name."""
    return Run(
        number,
        candidates=[Individual(n, code, prior, Operator.POOL) for n, code in candidates.items()],
        tests=[Individual(n, code, prior, Operator.POOL) for n, code in tests.items()],
    )


def _offspring(size: int, rate: float, elitism: float, cap: int) -> int:
    """As many as the rate asks for, unless they would crowd out the elites' own share."""
    reserved = selection.share(min(size, cap), elitism)
    return min(selection.share(size, rate), max(cap - reserved, min(cap - 1, 1)))


def _cull(everyone: Sequence[Individual], among: Iterable[int], elites: Sequence[int]) -> None:
    for place in among:
        everyone[place].is_alive = place in elites
