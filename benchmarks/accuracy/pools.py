"""Read a labelled pool, and draw from it the smaller pools that users have."""

import gzip
import json
import random
from dataclasses import dataclass, replace
from pathlib import Path


@dataclass(frozen=True)
class Problem:
    name: str
    function: str
    stub: str
    candidates: list[str]
    tests: list[str]
    #: The labels, which only the measuring code may read.
    correct: list[bool]
    valid: list[bool]
    #: One string of 0 and 1 for each candidate, as recorded with the pool.
    matrix: list[str]

    def draw(self, seed: int, candidates: int = 10, tests: int = 20) -> "Problem":
        generator = random.Random(f"{self.name} {seed}")
        rows = generator.sample(range(len(self.candidates)), min(candidates, len(self.candidates)))
        columns = generator.sample(range(len(self.tests)), min(tests, len(self.tests)))
        return replace(
            self,
            candidates=[self.candidates[i] for i in rows],
            correct=[self.correct[i] for i in rows],
            tests=[self.tests[j] for j in columns],
            valid=[self.valid[j] for j in columns],
            matrix=["".join(self.matrix[i][j] for j in columns) for i in rows],
        )


def read(path: Path) -> list[Problem]:
    """A pool is gzipped JSON lines, each with the fields of a problem."""
    fields = ["function", "stub", "candidates", "tests", "correct", "valid", "matrix"]
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        problems = map(json.loads, lines)
        return [Problem(f"p{k:03}", *(p[name] for name in fields)) for k, p in enumerate(problems)]
