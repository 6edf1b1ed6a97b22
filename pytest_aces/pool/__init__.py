"""Pools: the plain files under ``.aces``."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from pathlib import Path

from pytest_aces.core.errors import AcesError, did_you_mean
from pytest_aces.core.matrix import CURRENT
from pytest_aces.core.source import project
from pytest_aces.core.source.splice import Spliced
from pytest_aces.core.source.target_file import TargetFile
from pytest_aces.core.storage.files import read_bytes
from pytest_aces.core.target import FOLDER, STATE, Target

_WRITER = re.compile(rb"(?m)^\W*# (?:Written by|Model:) (.+?)(?: for aces |, to |\.?\s*$)")


@dataclass(frozen=True)
class Candidate:
    name: str
    #: A Python file that defines the target.
    data: bytes
    #: What messages call that file. The default is ``name``.
    origin: str = ""
    #: Why it could not be read.
    problem: str | None = None

    @property
    def writer(self) -> str:
        """The model that its opening comment names, as the files that we write do."""
        found = _WRITER.search(self.data[:1000])
        return found[1].decode(errors="replace") if found else ""


class Pool(TargetFile):
    """A target's candidates and generated tests. The folder need not exist."""

    @property
    def folder(self) -> Path:
        return self.root / self.target.folder

    @property
    def default_home(self) -> str:
        """For its tests, where the user's own do not tell."""
        return next((name for name in ("tests", "test") if (self.root / name).is_dir()), ".")

    @property
    def is_stub(self) -> bool:
        return self.source.is_stub(self.target)

    def candidates(self) -> list[Candidate]:
        """Return the candidates in the folder, by name. ``current`` is not among them."""
        found = []
        for path in self._files("candidates"):
            if _is_python(path) and path.name != "__init__.py":
                origin = self._relative(path)
                try:
                    found.append(Candidate(path.stem, read_bytes(path, origin), origin))
                except AcesError as error:
                    found.append(Candidate(path.stem, b"", origin, str(error)))
        return found

    def test_files(self) -> list[str]:
        """Return the files of tests, relative to the rootdir."""
        return [self._relative(path) for path in self._files("tests") if _is_test_file(path)]

    def strays(self) -> list[str]:
        """Return a sentence for each file that looks meant for the pool but is not read."""
        expected = {
            "candidates": (_is_python, "a candidate is candidates/NAME.py"),
            "tests": (_is_test_file, "a pool's tests are tests/test_NAME.py"),
            "": (lambda path: not _is_python(path), "it belongs in candidates/ or tests/"),
        }
        return [
            f"{self._relative(path)} is ignored: {rule}."
            for folder, (is_right, rule) in expected.items()
            for path in self._files(folder)
            if not is_right(path) and path.name not in ("__init__.py", "__pycache__")
            if path.suffix != ".md" and not path.name.endswith("~")
        ]

    def splice(self, candidate: Candidate) -> Spliced:
        if candidate.problem:
            raise AcesError(candidate.problem)
        return self.with_definition(candidate.data, candidate.origin or candidate.name)

    def current(self) -> Candidate:
        return Candidate(CURRENT, self.source.data, self.target.path)

    def _files(self, name: str) -> list[Path]:
        folder = _or_rivals(self.folder, self.root, self.target) / name
        entries = sorted(folder.iterdir()) if folder.is_dir() else []
        return [path for path in entries if not path.name.startswith(".")]

    def _relative(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()


class RivalPool(Pool):
    """What a model wrote for a check. It lies with the state, so no later run judges it."""

    @property
    def folder(self) -> Path:
        return _rivals_folder(self.root, self.target)


def _rivals_folder(root: Path, target: Target) -> Path:
    return root / STATE / "rivals" / target.folder.relative_to(FOLDER)


def _or_rivals(folder: Path, root: Path, target: Target) -> Path:
    """Return the folder, or else that of the rivals that a check has asked for, if any."""
    rivals = _rivals_folder(root, target)
    return rivals if not folder.exists() and rivals.exists() else folder


def candidate_file(root: Path, target: Target, name: str) -> Path:
    """Return where a candidate of this name is, found without reading the pool."""
    return _or_rivals(root / target.folder, root, target) / "candidates" / f"{name}.py"


def _is_python(path: Path) -> bool:
    return path.suffix.lower() == ".py" and not path.is_dir()


def _is_test_file(path: Path) -> bool:
    return project.is_test_file(path.name) and not path.is_dir()


def find_targets(root: Path) -> list[Target]:
    """Return the targets that have a pool, whether or not they still exist."""
    found = []
    for folder, children, _ in os.walk(root / FOLDER):
        children[:] = sorted(c for c in children if not c.startswith(".") and c != "__pycache__")
        parts = Path(folder).relative_to(root / FOLDER).parts
        path = "/".join(parts[:-1]) + ".py"
        own = [name for name in ("candidates", "tests") if name in children]
        # A package of the project may be called "tests" too, but its folder here holds no code.
        if len(parts) > 1 and any(_holds_code(Path(folder, name)) for name in own):
            found.append(Target(path, parts[-1]))
            children[:] = [child for child in children if child not in own]
    return sorted(found)


def _holds_code(folder: Path) -> bool:
    return any(path.is_file() and not path.name.startswith(".") for path in folder.iterdir())


def choose_targets(root: Path, typed: list[str]) -> list[Target]:
    """Return the targets that the user named.

    A file alone names all its pools, and nothing names all.
    """
    known = find_targets(root)
    chosen = [] if typed else known
    for text in typed:
        matches = [t for t in known if text in (t.id, t.path, t.qualname)]
        if not matches and "::" not in text:
            hint = did_you_mean(text, (t.id for t in known))
            raise AcesError(f"No pool matches {text!r}. A target is path/to/file.py::name.{hint}")
        chosen += matches or [Target.parse(text, root)]
    return list(dict.fromkeys(chosen))
