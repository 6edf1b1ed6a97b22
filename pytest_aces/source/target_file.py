"""A target, and the file on disk that defines it."""

from __future__ import annotations

import functools
from pathlib import Path

from pytest_aces.source import project
from pytest_aces.source.python_file import shared_source
from pytest_aces.source.splice import Spliced, splice
from pytest_aces.storage.files import read_bytes
from pytest_aces.vocabulary.errors import AcesError, did_you_mean
from pytest_aces.vocabulary.target import Target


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
        """The file with the target as ``data`` defines it. Messages call that ``name``."""
        return splice(self.source, self.target, data, name, self._is_mentioned)
