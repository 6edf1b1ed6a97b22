"""The stages in a row: pools, execution, scoring, a saved result."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import pytest

from pytest_aces import hooks
from pytest_aces.conclusion import conclude
from pytest_aces.errors import AcesError, did_you_mean
from pytest_aces.execution.executor import Executor
from pytest_aces.execution.invocation import Invocation
from pytest_aces.matrix import Matrix, Outcome
from pytest_aces.pool import Pool, store
from pytest_aces.pool.folder import choose_targets
from pytest_aces.progress import Progress
from pytest_aces.result import Result, TargetResult
from pytest_aces.scoring import Method
from pytest_aces.settings import Settings


def open_pools(root: Path, settings: Settings) -> tuple[list[Pool], list[str]]:
    """The pools to judge, and a sentence for each that cannot be. A misspelt target raises."""
    if settings.home and not (root / settings.home).is_dir():
        folders = (path.name for path in root.iterdir() if path.is_dir())
        raise AcesError(
            f"home: {settings.home} is no folder.{did_you_mean(settings.home, folders)}"
        )
    pools, problems = [], []
    for target in choose_targets(root, settings.target):
        try:
            pools.append(Pool(root, target))
        except AcesError as error:
            if not (root / target.folder).is_dir():
                raise
            problems.append(
                f"The pool {target.folder} was not judged: {error} "
                "If the target was renamed or moved, do the same to that folder."
            )
    return pools, problems


def judge_pools(
    pools: Sequence[Pool],
    invocation: Invocation,
    settings: Settings,
    method: Method,
    manager: pytest.PytestPluginManager | None = None,
    progress: Progress | None = None,
) -> Result:
    if not pools:
        return Result()
    result = Result()
    candidates = {pool.target: hooks.all_candidates(pool, manager) for pool in pools}
    outputs = [invocation.root / path for path in settings.outputs]

    def judge_one(pool: Pool) -> TargetResult:
        matrix = executor.matrix(pool, candidates[pool.target], pool.test_files())
        executor.save(pool.target)
        judged = conclude(pool, candidates[pool.target], matrix, settings.method, method)
        judged.home = executor.home(pool)
        judged.executed = executor.rows.executed[pool.target.id]
        judged.cached = max(0, _cells_run(matrix) - judged.executed)
        try:
            store.save_result(pool.root, judged)
        except AcesError as error:
            result.notes.append(f"The result for {pool.target} was not saved: {error}")
        return judged

    with Executor(invocation, settings, pools, progress, outputs) as executor:
        result.targets = executor.rows.map(judge_one, pools)
        result.notes += executor.notes
        result.path, result.protections = executor.path, executor.protections
    return result


def _cells_run(matrix: Matrix) -> int:
    distinct = {row.digest: row for row in matrix.rows}.values()
    return sum(cell.outcome is not Outcome.NOT_RUN for row in distinct for cell in row.cells)
