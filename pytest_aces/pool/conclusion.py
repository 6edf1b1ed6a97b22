"""From a target's matrix to its result."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path

from pytest_aces.core.digests import digest
from pytest_aces.core.errors import AcesError
from pytest_aces.core.matrix import Matrix
from pytest_aces.core.result import TargetResult, Verdict
from pytest_aces.core.source import digests_of_tests
from pytest_aces.core.source.versions import Version
from pytest_aces.core.storage.matrices import save_matrix
from pytest_aces.pool import Candidate, Pool
from pytest_aces.pool.answered import judge_answered, with_model_answers
from pytest_aces.pool.answers import Answers, read_answers
from pytest_aces.pool.failures import add_failures
from pytest_aces.pool.history import add_history
from pytest_aces.scoring import Method


def conclude(
    pool: Pool, candidates: Sequence[Candidate], matrix: Matrix, name: str, method: Method
) -> TargetResult:
    """Score the matrix, and add what ties the result to the files as they are now."""
    matrix = dataclasses.replace(matrix, notes=(*matrix.notes, *pool.strays()))
    result = score(
        pool.root, matrix, digests_of_tests.digests(pool.root, matrix.columns), name, method
    )
    result.line = pool.source.implementation(pool.target).lineno
    result.source_digest = digest(pool.source.data)
    result.definition_digest = pool.source.definition_digest(pool.target)
    on_disk = Version(pool.root)
    paths = sorted({column.path for column in matrix.columns} - {pool.target.path})
    result.test_files = {path: digest(data) for path in paths if (data := on_disk.read(path))}
    files = {candidate.name: digest(candidate.data) for candidate in candidates}
    for ranked in result.candidates:
        ranked.file_digest = files.get(ranked.name)
    add_history(pool, result)
    # The result goes to the same folder, and the user is told once that it cannot be written.
    with contextlib.suppress(AcesError):
        save_matrix(pool.root, matrix)
    return result


def score(
    root: Path, matrix: Matrix, digests: Mapping[str, str], name: str, method: Method
) -> TargetResult:
    """Make the part of a result that the user's answers can change."""
    try:
        answers, problems = read_answers(root, matrix.target), []
        matrix = with_model_answers(
            matrix, read_answers(root, matrix.target, by_model=True), answers, digests
        )
    except AcesError as error:
        answers, problems = Answers(), [f"Your answers were not counted: {error}"]
    result = judge_answered(matrix, answers, digests, name, method)
    result.notes[:0] = problems
    result.complete = not problems
    rows = {row.name: row for row in matrix.rows}
    for candidate in result.candidates:
        candidate.digest = rows[candidate.name].digest
    add_failures(result, matrix, root)
    _add_supported(result, matrix)
    return result


def _add_supported(result: TargetResult, matrix: Matrix) -> None:
    leaders = {c.name for c in result.candidates if c.rank == 1 and not c.problem}
    places = [i for i, row in enumerate(matrix.rows) if row.name in leaders]
    for call in matrix.calls:
        tests = [result.tests[j] for j in call.columns]
        if result.is_in_doubt:  # The value of a doubtful candidate is not offered unasked.
            tests = [test for test in tests if test.right is False]
        doubted = [test for test in tests if test.verdict is Verdict.SUSPICIOUS]
        values = [value for i in places if (value := call.values[i])] if doubted else []
        if len({value.key for value in values}) == 1 and not values[0].raised:
            for test in doubted:
                test.supported[call.text] = values[0].text
