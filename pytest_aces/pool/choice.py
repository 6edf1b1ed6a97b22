"""Which pools to judge. This is asked before the user's tests run, so it imports little."""

from __future__ import annotations

from pathlib import Path

from pytest_aces.core.errors import AcesError, did_you_mean
from pytest_aces.core.settings import Settings
from pytest_aces.core.source.git import Ref
from pytest_aces.core.source.target_file import mutation_scope
from pytest_aces.core.target import PROJECT
from pytest_aces.pool import Pool, choose_targets


def open_pools(root: Path, settings: Settings) -> tuple[list[Pool], list[str]]:
    """Return the pools to judge, and a sentence for each that cannot be. A misspelt name raises."""
    if settings.home and not (root / settings.home).is_dir():
        folders = (path.name for path in root.iterdir() if path.is_dir())
        raise AcesError(
            f"home: {settings.home} is no folder.{did_you_mean(settings.home, folders)}"
        )
    if settings.patch:
        if set(settings.target) - {PROJECT.id}:
            raise AcesError("--aces-patch judges the whole project, so it takes no other target.")
        return [], []
    if settings.since:
        Ref.base(root, settings.since)
    for typed in settings.mutate:
        mutation_scope(root, typed)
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
