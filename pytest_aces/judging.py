"""The stages in a row: pools, execution, audit, scoring, a saved result."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import pytest

from pytest_aces import hooks
from pytest_aces.audit.findings import without_columns
from pytest_aces.audit.pool import audit_pool
from pytest_aces.audit.suite import SuiteAudit
from pytest_aces.conclusion import conclude
from pytest_aces.errors import AcesError, did_you_mean
from pytest_aces.execution.executor import Executor
from pytest_aces.execution.invocation import Invocation
from pytest_aces.execution.untrusted import matches, may_have_untrusted
from pytest_aces.matrix import Matrix, Outcome
from pytest_aces.pool import Candidate, Pool, compare, store
from pytest_aces.pool.folder import choose_targets
from pytest_aces.pool.git import Ref
from pytest_aces.progress import Progress
from pytest_aces.reports.text import count, some
from pytest_aces.result import Result, TargetResult
from pytest_aces.scoring import Method
from pytest_aces.settings import Settings


def open_pools(root: Path, settings: Settings) -> tuple[list[Pool], list[str]]:
    """The pools to judge, and a sentence for each that cannot be. A misspelt name raises."""
    if settings.home and not (root / settings.home).is_dir():
        folders = (path.name for path in root.iterdir() if path.is_dir())
        raise AcesError(
            f"home: {settings.home} is no folder.{did_you_mean(settings.home, folders)}"
        )
    if settings.since:
        Ref(root, settings.since)
    targets = choose_targets(root, settings.target)
    others = [compare.Other(root, name) for name in settings.compare]
    if others and not settings.target:
        targets = sorted({t for other in others for t in other.changed_targets()}) or targets
        if not targets:
            raise AcesError("--aces-from changes no function. Name one with --aces-target.")
    pools, problems = [], []
    for target in targets:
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
    """Judge these pools, and the functions that the user's untrusted tests call."""
    result, root = Result(), invocation.root
    if not pools and not may_have_untrusted(root, settings):
        return result
    others = [compare.Other(root, name) for name in settings.compare]
    for pool in pools:
        result.problems += compare.bring(pool, others)
    for other in others:
        if paths := other.unjudged(list(pools)):
            result.notes.append(f"{other.name} also differs, unjudged, in: {some(paths, 6)}.")
    candidates = {pool.target: hooks.all_candidates(pool, manager) for pool in pools}

    def finish(pool: Pool, candidates: Sequence[Candidate], matrix: Matrix) -> TargetResult:
        judged = conclude(pool, candidates, matrix, settings.method, method)
        judged.home = executor.planner.home(pool)
        judged.executed = executor.rows.executed[pool.target.id]
        judged.cached = max(0, _cells_run(matrix) - judged.executed)
        try:
            store.save_result(root, judged)
        except AcesError as error:
            result.notes.append(f"The result for {pool.target} was not saved: {error}")
        return judged

    def judge_pool(pool: Pool) -> TargetResult:
        matrix = audit.mark(executor.matrix(pool, candidates[pool.target], pool.test_files()))
        if settings.audit:
            matrix = audit_pool(executor, pool, candidates[pool.target], matrix)
        executor.save(pool.target)
        return finish(pool, candidates[pool.target], _without_strangers(pool, matrix))

    outputs = [root / path for path in (*settings.outputs, settings.baseline) if path]
    with Executor(invocation, settings, pools, progress, outputs) as executor:
        audit = SuiteAudit(executor)
        result.targets = executor.rows.map(judge_pool, pools)
        if not settings.target:
            for target in sorted(set(audit.subjects.values()) - candidates.keys()):
                pool = Pool(root, target)
                result.targets.append(finish(pool, [pool.current()], audit.matrix(pool)))
        result.notes += executor.notes
        result.path, result.protections = executor.path, executor.protections

    if unplaced := audit.unplaced({test.id for target in result.targets for test in target.tests}):
        what = "the targets" if settings.target else "a function of the project"
        result.notes.append(
            f"Not judged, since they do not call {what}: {count(len(unplaced), 'generated test')} "
            f"({some(unplaced)})."
        )
    for glob in settings.generated:
        if not any(matches(glob, test) for test in executor.survey.report.tests):
            files = {place.path for place in executor.survey.report.tests.values()}
            result.problems.append(f"No test matches {glob!r}.{did_you_mean(glob, files)}")
    return result


def _without_strangers(pool: Pool, matrix: Matrix) -> Matrix:
    """A compared version may add tests for other functions. They are not this pool's business."""
    compared = pool.compared_folder.relative_to(pool.root).as_posix()
    return without_columns(
        matrix, lambda c: c.path.startswith(compared) and "never runs" in (c.vacuous or "")
    )


def _cells_run(matrix: Matrix) -> int:
    distinct = {row.digest: row for row in matrix.rows}.values()
    return sum(cell.outcome is not Outcome.NOT_RUN for row in distinct for cell in row.cells)
