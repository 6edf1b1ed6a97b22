"""Bring a saved result up to date with the answers."""

from __future__ import annotations

import contextlib
import dataclasses
from pathlib import Path

from pytest_aces.core.errors import AcesError
from pytest_aces.core.result import TargetResult
from pytest_aces.core.storage.matrices import load_matrix
from pytest_aces.core.storage.results import save_result
from pytest_aces.core.target import Target
from pytest_aces.pool import Pool, hooks
from pytest_aces.pool.conclusion import score
from pytest_aces.pool.history import add_history
from pytest_aces.scoring import METHODS


def rescore(root: Path, result: TargetResult) -> TargetResult:
    """Score again. What ties the result to the files stays, so a stale result stays stale."""
    method = METHODS.get(result.method) or hooks.find_method(result.method)
    digests = {test.id: test.digest for test in result.tests if test.digest}
    new = score(root, load_matrix(root, result), digests, result.method, method)
    for test, old in zip(new.tests, result.tests, strict=True):
        if test.failure_line == old.failure_line:
            test.statement = old.statement  # The file may have been edited since.
    files = {candidate.name: candidate.file_digest for candidate in result.candidates}
    for candidate in new.candidates:
        candidate.file_digest = files[candidate.name]
    scored = "candidates tests matrix best p_right differences notes complete".split()
    rescored = dataclasses.replace(result, **{name: getattr(new, name) for name in scored})
    with contextlib.suppress(AcesError):  # The target may be gone, or be the whole project.
        add_history(Pool(root, Target.from_id(result.id)), rescored)
    save_result(root, rescored)
    return rescored
