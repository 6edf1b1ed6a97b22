"""How often does a correct candidate survive the loop, and win? A simulation.

    python benchmarks/evolution/simulate.py POOL.jsonl.gz [POOL.jsonl.gz ...]

The real loop runs, but a stand-in model answers every order with a recorded candidate or test,
drawn at random, and the cells are the recorded ones. A child therefore owes nothing to its
parents: this measures selection, not repair.
"""

import argparse
import random
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from problems import Problem, read_problems

from pytest_aces.core.matrix import Cell, Column, Matrix, Outcome, Row, Value
from pytest_aces.evolution import selection
from pytest_aces.evolution.loop import Loop
from pytest_aces.evolution.parameters import Parameters
from pytest_aces.evolution.protocols import Order
from pytest_aces.evolution.run import Individual, Operator, Run

CELLS = {"0": Cell(Outcome.FAILED), "1": Cell(Outcome.PASSED)}
MEASURES = ["Appears", "Survives", "Wins", "Random pick", "Anchors, then random"]


class Recording:
    """The model and the runner. An individual's code is its place in the problem."""

    def __init__(self, problem: Problem, anchors: list[int], generator: random.Random) -> None:
        self.problem, self.anchors = problem, anchors
        self.candidates = list(range(len(problem.candidates)))
        self.tests = [j for j in range(len(problem.tests)) if j not in anchors]
        generator.shuffle(self.candidates)
        generator.shuffle(self.tests)

    def write(self, orders: Sequence[Order]) -> list[list[str] | None]:
        return [self._draw(order) for order in orders]

    def pin(self, call: str, value: Value) -> None:
        """The pools record no values, so there are no differential tests."""

    def matrix(self, candidates: Sequence[Individual], tests: Sequence[Individual]) -> Matrix:
        places = [*self.anchors, *(int(test.code) for test in tests)]
        columns = [Column(str(j), anchor=j in self.anchors) for j in places]
        rows = [
            Row(c.name, tuple(CELLS[self.problem.matrix[int(c.code)][j]] for j in places))
            for c in candidates
        ]
        return Matrix(self.problem.id, tuple(columns), tuple(rows))

    def explain(self, candidate: Individual, columns: Sequence[Column]) -> list[str]:
        return [""] * len(columns)

    def anchors_passed(self, candidate: Individual) -> int:
        return sum(self.problem.matrix[int(candidate.code)][j] == "1" for j in self.anchors)

    def _draw(self, order: Order) -> list[str]:
        left = self.candidates if order.operator.makes_candidates else self.tests
        count = 0 if order.operator is Operator.DIVERGENCE else min(order.count, len(left))
        return [str(left.pop()) for _ in range(count)]


def simulate(problem: Problem, anchors: int, seed: int, parameters: Parameters) -> list[float]:
    """A number from 0 to 1 for each of the measures."""
    generator = random.Random(f"{problem.id} {seed}")
    run, recording = Run(), Recording(problem, problem.draw_anchors(anchors, seed), generator)
    *_, last = Loop(run, parameters, recording, recording, generator).generations()

    def share_correct(candidates: Sequence[Individual]) -> float:
        return sum(problem.correct[int(c.code)] for c in candidates) / len(candidates)

    most = max(map(recording.anchors_passed, run.candidates))
    return [
        share_correct(run.candidates) > 0,
        share_correct(last.candidates) > 0,
        share_correct([last.candidates[selection.winner(last)]]),
        share_correct(run.candidates),
        share_correct([c for c in run.candidates if recording.anchors_passed(c) == most]),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("pools", type=Path, nargs="+", metavar="POOL")
    parser.add_argument("--seeds", type=int, default=5, metavar="N", help="runs for each problem")
    parser.add_argument("--anchors", type=int, nargs="+", default=[0, 1, 3], metavar="N")
    args = parser.parse_args()
    print(f"| Pool | Anchors | Runs | {' | '.join(MEASURES)} |")
    print("| --- " * (3 + len(MEASURES)) + "|")
    for path in args.pools:
        cases = [(problem, seed) for problem in read_problems(path) for seed in range(args.seeds)]
        for anchors in args.anchors:
            totals: Counter[str] = Counter()
            for problem, seed in cases:
                measured = simulate(problem, anchors, seed, Parameters())
                totals.update(dict(zip(MEASURES, measured, strict=True)))
            shares = " | ".join(f"{100 * totals[name] / len(cases):.1f}" for name in MEASURES)
            print(
                f"| {path.name.split('.')[0]} | {anchors} | {len(cases)} | {shares} |", flush=True
            )


if __name__ == "__main__":
    main()
