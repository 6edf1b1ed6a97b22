"""A target, and the file on disk that defines it."""

from __future__ import annotations

import functools
from pathlib import Path

from pytest_aces.core.errors import AcesError, did_you_mean
from pytest_aces.core.source import project
from pytest_aces.core.source.python_file import shared_source
from pytest_aces.core.source.splice import Spliced, splice
from pytest_aces.core.storage.files import read_bytes
from pytest_aces.core.target import Target, relative_path


class TargetFile:
    def __init__(self, root: Path, target: Target) -> None:
        self.root = root
        self.target = target
        if not (root / target.path).is_file():
            known = (p.relative_to(root).as_posix() for p in project.own_files(root))
            hint = did_you_mean(target.path, (name for name in known if name.endswith(".py")))
            raise AcesError(f"{target.path} does not exist.{hint}")
        self.source = shared_source(read_bytes(root / target.path, target.path), target.path)
        self.source.resolve(target)
        self._is_mentioned = functools.cache(
            functools.partial(project.is_mentioned, root=root, apart_from=root / target.path)
        )

    def with_definition(self, data: bytes, name: str) -> Spliced:
        """Return the file with the target as ``data`` defines it. Messages call that ``name``."""
        return splice(self.source, self.target, data, name, self._is_mentioned)


def mutation_scope(root: Path, typed: str) -> list[Target]:
    """Return what ``--aces-mutate`` names. A target without a name stands for its whole file."""
    if "::" in typed:
        return [TargetFile(root, Target.parse(typed, root)).target]
    path = relative_path(typed, root)
    files = project.own_files(root / path) if (root / path).is_dir() else [root / path]
    names = [file.relative_to(root).as_posix() for file in files if file.is_file()]
    code = [n for n in names if n.endswith(".py") and (n == path or not project.is_test_side(n))]
    if not code:
        known = (file.relative_to(root).as_posix() for file in project.own_files(root))
        hint = did_you_mean(path, (name for name in known if name.endswith(".py")))
        raise AcesError(f"--aces-mutate: {typed} holds no Python code to mutate.{hint}")
    return [Target(name, "") for name in code]
