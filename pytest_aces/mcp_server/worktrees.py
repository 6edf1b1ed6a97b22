"""Follow an agent into another worktree of the repository."""

from __future__ import annotations

import itertools
import os
import sys
from pathlib import Path

from pytest_aces.check.terms import ref_to_compare_with
from pytest_aces.core.digests import content_digest
from pytest_aces.core.errors import AcesError
from pytest_aces.core.source import git, project
from pytest_aces.core.wording import some

_MOST_NAMED = 5


def root_in(root: Path, folder: str | Path) -> Path:
    """Return where the project lies in the worktree that holds this folder."""
    if not folder:
        return root
    known = git.worktrees(root)
    # Unlike pathlib's, this test takes any text, such as a name that is too long.
    top = project.repository_of((root / folder).resolve()) if os.path.isdir(root / folder) else None
    if top is None or top not in known:
        hint = f" Choose from: {some(list(map(str, known)), _MOST_NAMED)}." if known else ""
        raise AcesError(f"{folder} is in no worktree of this repository.{hint}")
    found = (top / root.relative_to(project.repository_of(root))).resolve()
    if not (found.is_dir() and found.is_relative_to(top)):
        raise AcesError(f"The worktree {top} does not have this project.")
    return found


def has_change(root: Path) -> bool:
    """Tell whether ``aces check`` has something to look at there, or something to complain of."""
    try:
        base = git.Ref.base(root, ref_to_compare_with(root, None, is_trusted=False))
        # git lists a worktree inside this one as an untracked folder.
        return any(not (new or "").endswith("/") for _, new in base.differences())
    except AcesError:
        return True


def others_with_changes(root: Path) -> list[str]:
    top = project.repository_of(root)
    trees = (tree for tree in git.worktrees(root) if tree != top and (tree / ".git").exists())
    others = (tree / root.relative_to(top) for tree in trees)
    changed = (str(other) for other in others if other.is_dir() and has_change(other))
    return list(itertools.islice(changed, _MOST_NAMED))


def state_of_code(root: Path) -> dict[str, str]:
    """Return what differs after an edit to Python code. Other files may be written by tests."""
    listing = git.run(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard", "*.py")
    return {name: content_digest(str(root / name)) for name in git.split_names(listing.stdout)}


def import_path(root: Path) -> dict[str, str]:
    """Return the variable by which tests import this worktree's code.

    An editable install leads to the worktree that it was made in.
    """
    top, known, moved = project.repository_of(root), git.worktrees(root), []
    for entry in (Path(entry).resolve() for entry in sys.path if os.path.isdir(entry)):
        owner = project.repository_of(entry)
        name = entry.relative_to(owner)
        if owner != top and owner in known and project.is_own(owner, f"{name.as_posix()}/any"):
            moved.append(str(top / name))
    path = os.pathsep.join(filter(None, [*moved, os.environ.get("PYTHONPATH")]))
    return {"PYTHONPATH": path} if moved else {}
