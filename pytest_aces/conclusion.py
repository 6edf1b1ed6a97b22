"""From a target's matrix to its result."""

from __future__ import annotations

from collections.abc import Sequence

from pytest_aces.audit.findings import judge_audited
from pytest_aces.evolution.history import add_history
from pytest_aces.matrix import Matrix
from pytest_aces.pool import Candidate, Pool
from pytest_aces.pool.source import digest
from pytest_aces.reports.failures import add_failures
from pytest_aces.result import TargetResult
from pytest_aces.scoring import Method


def conclude(
    pool: Pool, candidates: Sequence[Candidate], matrix: Matrix, name: str, method: Method
) -> TargetResult:
    """Score the matrix, and add what ties the result to the files as they are now."""
    result = judge_audited(matrix, name, method)
    result.line = pool.source.implementation(pool.target).lineno
    result.source_digest = digest(pool.source.data)
    result.definition_digest = pool.source.definition_digest(pool.target)
    result.notes += pool.strays()
    digests = {row.name: row.digest for row in matrix.rows}
    for candidate in result.candidates:
        candidate.digest = digests[candidate.name]
    add_failures(result, matrix, pool.root)
    add_history(pool, result)
    return result
