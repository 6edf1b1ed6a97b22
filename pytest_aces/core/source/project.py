"""The user's own files, as opposed to environments, caches and pools."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

#: What tools leave behind on every run.
CACHES = {
    "__pycache__",
    ".pytest_cache",
    ".hypothesis",
    ".mypy_cache",
    ".ruff_cache",
    ".benchmarks",
}
_FOREIGN = {*CACHES, *".aces .git .hg .svn .tox .nox node_modules site-packages".split()}


def is_foreign_folder(path: str) -> bool:
    markers = ("pyvenv.cfg", "conda-meta")
    return os.path.basename(path) in _FOREIGN or any(
        os.path.exists(os.path.join(path, marker)) for marker in markers
    )


def is_own(root: Path, path: str) -> bool:
    """Tell whether it lies outside environments and caches, which git may not ignore."""
    folders = PurePosixPath(path).parents[:-1]
    return not any(is_foreign_folder(str(root / folder)) for folder in folders)


def own_files(root: Path, *, hidden: bool = False) -> Iterator[Path]:
    """Yield the project's files.

    ``hidden`` also looks in the folders whose name starts with a dot.
    """
    for folder, folders, files in os.walk(root):
        shown = (name for name in folders if hidden or not name.startswith("."))
        folders[:] = sorted(f for f in shown if not is_foreign_folder(os.path.join(folder, f)))
        yield from (Path(folder, name) for name in sorted(files))


def repository_of(root: Path) -> Path:
    """Return the top of the git repository that holds it, or else itself."""
    return next((folder for folder in (root, *root.parents) if (folder / ".git").exists()), root)


def is_mentioned(word: str, root: Path, *, apart_from: Path | None = None) -> bool:
    """Tell whether another Python file of the project has this word in it."""
    pattern = re.compile(rb"(?<!\w)%b(?!\w)" % re.escape(word.encode()))
    for path in own_files(root):
        if path.suffix == ".py" and path != apart_from:
            try:
                if pattern.search(path.read_bytes()):
                    return True
            except OSError:
                continue
    return False


def is_test_file(path: str) -> bool:
    name = PurePosixPath(path).name
    return name.endswith("_test.py") or (name.startswith("test_") and name.endswith(".py"))


def is_test_side(path: str) -> bool:
    """Tell whether it is there for the tests, and not what they test."""
    *folders, name = PurePosixPath(path).parts
    return is_test_file(path) or name == "conftest.py" or not {"test", "tests"}.isdisjoint(folders)
