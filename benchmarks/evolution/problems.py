"""Read a labelled pool: gzipped JSON lines, each with the fields of a problem."""

import gzip
import json
import random
from dataclasses import dataclass, fields
from pathlib import Path


@dataclass(frozen=True)
class Problem:
    id: str
    function: str
    stub: str
    candidates: list[str]
    tests: list[str]
    #: One string of 0 and 1 for each candidate, as recorded with the pool.
    matrix: list[str]
    #: The hidden tests, and the labels that came from them and from a reference solution.
    check: str
    correct: list[bool]
    valid: list[bool]

    def draw_anchors(self, count: int, seed: int) -> list[int]:
        """The pools have no trusted tests, so a few valid ones stand in for the user's own."""
        valid = [j for j, is_valid in enumerate(self.valid) if is_valid]
        return random.Random(f"{self.id} {seed}").sample(valid, min(count, len(valid)))


def read_problems(path: Path) -> list[Problem]:
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        records = map(json.loads, lines)
        return [Problem(*(record[field.name] for field in fields(Problem))) for record in records]
