"""The functions that a command line means: by name, by file, or by what git says has changed."""

from __future__ import annotations

import ast
from pathlib import Path, PurePosixPath

from pytest_aces.core.errors import AcesError
from pytest_aces.core.source import changes, project
from pytest_aces.core.source.git import Ref
from pytest_aces.core.source.python_file import Source
from pytest_aces.core.target import Target, relative_path


def targets_in(root: Path, typed: str) -> list[Target]:
    """Return every function and method of a file."""
    if not typed.endswith(".py"):
        raise AcesError(f"{typed!r} is neither a target, path/to/file.py::name, nor a Python file.")
    path = relative_path(typed, root)
    return [Target(path, name) for name in Source.read(root, path).functions]


def changed_targets(root: Path, ref: str) -> list[Target]:
    """Return the functions that are new or differ from ``ref``, in more than layout and
    comments.
    """
    before, found = Ref.base(root, ref), []
    for path, origin in sorted(before.origins().items()):
        is_hidden = any(part.startswith(".") for part in PurePosixPath(path).parts)
        if path.endswith(".py") and not (is_hidden or project.is_test_side(path)):
            old = changes.parse(before.read(origin) if origin else None, path)
            names = changes.new_or_changed(Source.read(root, path), old, form=ast.dump)
            found += [Target(path, name) for name in names]
    return found
