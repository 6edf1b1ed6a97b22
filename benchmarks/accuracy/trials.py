"""Matrices beside their labels. The product is only ever handed the matrix."""

import argparse
import dataclasses
import pickle
import random
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import executed
import numpy as np
import pools
import recorded

from pytest_aces.core.matrix import CURRENT, Matrix
from pytest_aces.scoring import Evidence
from pytest_aces.scoring.encoding import encode

MODES = {"executed": executed.observe, "recorded": recorded.observe}


@dataclass(frozen=True)
class Trial:
    problem: pools.Problem
    seed: int
    matrix: Matrix

    @property
    def correct(self) -> dict[str, bool]:
        # A stub with an import in its body counts as an implementation.
        return {CURRENT: False} | {f"c{i:03}": ok for i, ok in enumerate(self.problem.correct)}

    @property
    def tests(self) -> list[int]:
        """Which of the problem's tests each column is."""
        return [int(re.findall(r"test_(\d{4})", column.id)[-1]) for column in self.matrix.columns]

    @property
    def wrong(self) -> np.ndarray:
        return ~np.array(self.problem.valid)[self.tests]

    @property
    def runnable(self) -> list[int]:
        return [i for i, row in enumerate(self.matrix.rows) if row.problem is None]

    def evidence(self) -> Evidence:
        return encode(self.matrix, self.runnable)

    def with_anchors(self, number: int) -> "Trial":
        """As if the user had written that many of the valid tests, where there are enough."""
        columns, valid = list(self.matrix.columns), np.flatnonzero(~self.wrong).tolist()
        generator = random.Random(f"{self.problem.name} {self.seed}")
        for j in generator.sample(valid, min(number, len(valid))):
            columns[j] = dataclasses.replace(columns[j], anchor=True)
        return self._with(columns=tuple(columns))

    def with_fewer(self, number: int) -> "Trial":
        """The first candidates alone."""
        calls = (dataclasses.replace(c, values=c.values[:number]) for c in self.matrix.calls)
        return self._with(rows=self.matrix.rows[:number], calls=tuple(calls))

    def without_examples(self) -> "Trial":
        calls = (c for c in self.matrix.calls if c.columns or not c.documented)
        return self._with(calls=tuple(dataclasses.replace(c, documented=None) for c in calls))

    def _with(self, **fields: object) -> "Trial":
        return dataclasses.replace(self, matrix=dataclasses.replace(self.matrix, **fields))


def add_arguments(parser: argparse.ArgumentParser, sizes: str) -> None:
    add = parser.add_argument
    add("--mode", choices=MODES, default="executed", help="where the cells come from")
    add("--sizes", default=sizes, help=f"full, or CANDIDATESxTESTS (default: {sizes})")
    add("--draws", type=int, default=3, help="for each problem and size (default: 3)")
    add("--every", type=int, default=1, metavar="N", help="take every Nth problem")
    add("--keep", type=Path, metavar="FOLDER", help="keep matrices here, and reuse them")


def load(pool: Path, size: str, args: argparse.Namespace) -> Iterator[Trial]:
    for whole in pools.read(pool)[:: args.every]:
        for seed in range(1 if size == "full" else args.draws):
            problem = whole if size == "full" else whole.draw(seed, *map(int, size.split("x")))
            name = f"{pool.name}-{args.mode}-{size}-{problem.name}-{seed}.pickle"
            if args.keep and (args.keep / name).exists():
                matrix = pickle.loads((args.keep / name).read_bytes())
            else:
                matrix = MODES[args.mode](problem)
                if args.keep:
                    args.keep.mkdir(parents=True, exist_ok=True)
                    (args.keep / name).write_bytes(pickle.dumps(matrix))
            yield Trial(problem, seed, matrix)
