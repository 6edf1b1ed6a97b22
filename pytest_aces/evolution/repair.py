"""One round of ``debug`` after ``aces generate``, for leaders that only an anchor holds back."""

from __future__ import annotations

import random

from pytest_aces.evolution.operators import Planner
from pytest_aces.evolution.parameters import Parameters
from pytest_aces.evolution.population import Population
from pytest_aces.evolution.protocols import Order
from pytest_aces.evolution.run import Individual, Operator, Run
from pytest_aces.evolution.runner import PoolRunner
from pytest_aces.evolution.writer import Writer
from pytest_aces.generation.context import Context
from pytest_aces.generation.requester import Requester
from pytest_aces.generation.templates import Templates

#: Enough for the repaired ones to back each other.
MOST_REPAIRS = 4
_PARAMETERS = Parameters(failures_shown=3)


def orders_to_repair(runner: PoolRunner, new: dict[str, str]) -> list[Order]:
    """Return ``new`` has the code of the candidates that were just generated, by name."""
    candidates = [Individual(name, code, 0.0) for name, code in new.items()]
    if not (candidates and runner.has_anchors):
        return []
    tests = [Individual(name, code, 0.0) for name, code in runner.pool_tests().items()]
    population = Population(candidates, tests, runner.matrix(candidates, tests))
    passes, missed = population.passed.sum(axis=1), population.anchors_missed
    leaders = [i for i in missed.argsort(kind="stable") if passes[i] == passes.max()]
    if not missed[leaders].all():
        return []
    planner = Planner(population, _PARAMETERS, runner, random.Random(0))
    failures = (
        (i, [f for f in planner.failures(i) if f.is_anchor]) for i in leaders[:MOST_REPAIRS]
    )
    return [
        Order(Operator.DEBUG, number, [candidates[i]], failures=anchors)
        for number, (i, anchors) in enumerate(failures)
        if anchors
    ]


def repair(
    orders: list[Order], context: Context, templates: Templates, requester: Requester
) -> dict[str, str]:
    """Return the repaired code, by the name of the candidate that it came from."""
    writer = Writer(Run(number=0, tokens=requester.spent), context, templates, requester)
    # Repairs that come out alike are evidence, since each had another parent.
    written = zip(orders, writer.write(orders, keep_twins=True), strict=True)
    return {order.parents[0].name: codes[0] for order, codes in written if codes}
