"""The user's own files, as opposed to environments, caches and pools."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

_FOREIGN = {"__pycache__", "node_modules", "site-packages"}


def is_foreign_folder(path: str) -> bool:
    name = os.path.basename(path)
    markers = ("pyvenv.cfg", "conda-meta")
    return (
        name.startswith(".")
        or name in _FOREIGN
        or any(os.path.exists(os.path.join(path, marker)) for marker in markers)
    )


def own_files(root: Path) -> Iterator[Path]:
    for folder, folders, files in os.walk(root):
        folders[:] = sorted(f for f in folders if not is_foreign_folder(os.path.join(folder, f)))
        yield from (Path(folder, name) for name in sorted(files))


def is_mentioned(word: str, root: Path, *, apart_from: Path | None = None) -> bool:
    """Whether another Python file of the project has this word in it."""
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
    """Whether it is there for the tests, and not what they test."""
    *folders, name = PurePosixPath(path).parts
    return is_test_file(path) or name == "conftest.py" or not {"test", "tests"}.isdisjoint(folders)
