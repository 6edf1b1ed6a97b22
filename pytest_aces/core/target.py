"""What candidates compete for: ``path/to/file.py::Qualified.name``, or the project, ``.``."""

from __future__ import annotations

import os
import unicodedata
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from pytest_aces.core.errors import AcesError

FOLDER = ".aces"
#: Results and caches. Hidden, so that it cannot clash with the pool of a source folder.
STATE = f"{FOLDER}/.state"


@dataclass(frozen=True, order=True)
class Target:
    #: Relative to the rootdir, with forward slashes.
    path: str
    qualname: str

    @classmethod
    def parse(cls, text: str, root: Path) -> Target:
        """Read a target as typed. The path may also be absolute or start from the cwd."""
        typed, _, qualname = text.strip().partition("::")
        qualname = qualname.replace("::", ".").removesuffix("()")
        if not typed.endswith(".py") or not all(map(str.isidentifier, qualname.split("."))):
            raise AcesError(f"{text!r} is not a target. Write it as path/to/file.py::function.")
        return cls(relative_path(typed, root), qualname)

    @classmethod
    def from_id(cls, text: str) -> Target:
        """Return the target that has this ``id``."""
        path, _, qualname = text.partition("::")
        return cls(path, qualname)

    @property
    def id(self) -> str:
        return self.path if self == PROJECT else f"{self.path}::{self.qualname}"

    @property
    def parts(self) -> list[str]:
        """The enclosing classes and then the function, spelt as Python's parser does."""
        return unicodedata.normalize("NFKC", self.qualname).split(".")

    @property
    def folder(self) -> PurePosixPath:
        """Its pool, relative to the rootdir."""
        return PurePosixPath(FOLDER, self.path.removesuffix(".py"), self.qualname)

    def __str__(self) -> str:
        return self.id


#: Its candidates are patches.
PROJECT = Target(".", "")


def relative_path(typed: str, root: Path) -> str:
    """Return a path as typed, relative to ``root`` and with forward slashes."""
    typed = typed.replace("\\", "/")
    from_cwd = not (root / typed).exists() and os.path.exists(typed)
    path = Path(os.path.abspath(typed if from_cwd else root / typed))
    if not path.is_relative_to(root):
        raise AcesError(f"{typed} is outside the project at {root}.")
    return path.relative_to(root).as_posix()
