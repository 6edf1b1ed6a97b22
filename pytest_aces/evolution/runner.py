"""Run a population in the user's project. Nothing enters the pool until the run has ended."""

from __future__ import annotations

import ast
import contextlib
import dataclasses
import os
import re
import shutil
from collections.abc import Sequence

from pytest_aces.core.errors import AcesError
from pytest_aces.core.matrix import CURRENT, Cell, Column, Matrix, Outcome
from pytest_aces.core.node_id import NodeId
from pytest_aces.core.source import digests_of_tests
from pytest_aces.core.source.python_file import Source
from pytest_aces.core.source.target_file import TargetFile
from pytest_aces.core.storage.files import write_atomically
from pytest_aces.core.storage.state import state_path
from pytest_aces.evolution.run import Individual, Operator
from pytest_aces.generation.definitions import lines_of
from pytest_aces.pool import Candidate, Pool
from pytest_aces.pool.answered import in_force, with_answers
from pytest_aces.pool.answers import read_answers
from pytest_aces.pool.matrices import PoolMatrices

#: What differs between identical runs would make a prompt new, and so paid for again.
_ACCIDENTS = re.compile(r" at 0x[0-9a-fA-F]+|(?<=[/\\])(aces-\w{8}|pytest-\d+)(?=[/\\])")


class PoolRunner:
    def __init__(self, pool: Pool, matrices: PoolMatrices) -> None:
        self.pool, self._matrices = pool, matrices
        self._nursery = state_path(pool.root, "nursery", pool.target).with_suffix("")
        self._answers = read_answers(pool.root, pool.target.id)
        #: For each column of the latest matrix, pytest's own: several where it is parametrized.
        self._parts: dict[str, list[Column]] = {}

    @property
    def has_anchors(self) -> bool:
        docstring = ast.get_docstring(self.pool.source.implementation(self.pool.target)) or ""
        return bool(self._matrices.anchors.batches[self.pool.target].tests) or ">>>" in docstring

    def pool_tests(self) -> dict[str, str]:
        """Return the source of each test function in the pool, by its node id."""
        pool = self.pool
        matrix = self._matrices.run(pool, [pool.current()], pool.test_files(), values=False).matrix
        found = (_function_id(c) for c in matrix.columns if not c.anchor and "::" in c.id)
        return {test: self._source_of(test) for test in found}

    def matrix(self, candidates: Sequence[Individual], tests: Sequence[Individual]) -> Matrix:
        paths = [self._lay_out(test) for test in tests]
        matrix = self._execute(candidates, paths)
        parts = {c: [j] for j, c in enumerate(matrix.columns) if c.anchor}
        for test, path in zip(tests, paths, strict=True):
            parts[Column(test.name, False, path)] = [
                j
                for j, column in enumerate(matrix.columns)
                if column.path == path
                and (test.operator is not Operator.POOL or _function_id(column) == test.name)
            ]
        self._parts = {c.id: [matrix.columns[j] for j in own] for c, own in parts.items()}
        return _folded(matrix, parts)

    def explain(self, candidate: Individual, columns: Sequence[Column]) -> list[str]:
        parts = [self._parts[column.id] for column in columns]
        # An answer of the user's is an anchor too, but lies in no file.
        wanted = [part for own in parts for part in own if part.path]
        texts = self._matrices.explain(self.pool, as_candidate(self.pool, candidate), wanted)
        failing = (max(own, key=lambda part: part.id in texts) for own in parts)
        return [
            self._account(part, texts.get(part.id, "")) if part.path else self._answer_in(part)
            for part in failing
        ]

    def clean_up(self) -> None:
        shutil.rmtree(self._nursery, ignore_errors=True)

    def _execute(self, candidates: Sequence[Individual], paths: Sequence[str]) -> Matrix:
        """Run the tests. What the user answered holds even when its test has died out."""
        pool = self.pool
        answered = {NodeId.parse(test).path for test in self._answers.tests}
        wanted = {*paths, *answered.intersection(pool.test_files())}
        files = sorted(path for path in wanted if (pool.root / path).exists())
        matrix = self._matrices.run(pool, [as_candidate(pool, c) for c in candidates], files).matrix
        digests = digests_of_tests.digests(
            pool.root, (c for c in matrix.columns if c.path in answered)
        )
        return with_answers(matrix, in_force(self._answers, digests))

    def _account(self, column: Column, output: str) -> str:
        """Return the test's source and then its failure, whose traceback shows only one line."""
        source = "" if column.path == self.pool.target.path else self._source_of(column.id)
        for folder in (self.pool.root, self._nursery.relative_to(self.pool.root)):
            output = output.replace(f"{folder}{os.sep}", "")
        return source + _ACCIDENTS.sub("", output).strip("\n")

    def _answer_in(self, column: Column) -> str:
        for call, value in self._answers.calls.items():
            if column.id.endswith(call):
                return f"{call} must {'raise' if value.raised else 'give'} {value.text}."
        for test, answer in self._answers.tests.items():
            if column.id.endswith(test):
                claim = "must pass" if answer.right else "expects the wrong thing, so it must fail"
                return f"This test {claim}:\n{self._source_of(test)}"
        return ""

    def _lay_out(self, test: Individual) -> str:
        """Write its file, and return where that is, relative to the rootdir."""
        if test.operator is Operator.POOL:
            return NodeId.parse(test.name).path
        path, data = self._nursery / f"{test.name}.py", test.code.encode()
        if not path.exists() or path.read_bytes() != data:
            write_atomically(path, data)
        return path.relative_to(self.pool.root).as_posix()

    def _source_of(self, test: str) -> str:
        with contextlib.suppress(AcesError):
            source = Source.read(self.pool.root, NodeId.parse(test).path)
            if node := digests_of_tests.find_definition(source, test):
                return "\n".join(lines_of(source, node)) + "\n"
        return f"# {test}\n"


def as_candidate(file: TargetFile, individual: Individual) -> Candidate:
    if individual.name == CURRENT:
        return Candidate(CURRENT, file.source.data, file.target.path)
    return Candidate(individual.name, individual.code.encode(errors="surrogateescape"))


def _function_id(column: Column) -> str:
    return NodeId.parse(column.id).function


def _folded(matrix: Matrix, parts: dict[Column, list[int]]) -> Matrix:
    """Return the matrix with these columns, each of which stands for some of the old ones."""
    by_column = []
    for column, own in parts.items():
        cells = [_worst([row.cells[j] for j in own]) for row in matrix.rows]
        # A test that is itself broken says nothing of any candidate.
        if not column.anchor and all(map(_is_mishap, cells)):
            cells = [Cell(Outcome.NOT_RUN)] * len(cells)
        by_column.append(cells)
    moved = {old: new for new, own in enumerate(parts.values()) for old in own}
    return Matrix(
        matrix.target,
        tuple(parts),
        tuple(
            dataclasses.replace(row, cells=tuple(cells[i] for cells in by_column))
            for i, row in enumerate(matrix.rows)
        ),
        tuple(
            dataclasses.replace(call, columns=tuple(moved[j] for j in call.columns if j in moved))
            for call in matrix.calls
        ),
    )


def _worst(cells: Sequence[Cell]) -> Cell:
    return max(
        cells,
        key=lambda cell: (cell.outcome.is_failure, cell.outcome is Outcome.PASSED),
        default=Cell(Outcome.NOT_RUN),
    )


def _is_mishap(cell: Cell) -> bool:
    return cell.own_fault or cell.outcome in (Outcome.ERROR, Outcome.NOT_RUN)
