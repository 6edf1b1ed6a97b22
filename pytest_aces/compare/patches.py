"""Patches: candidates for the whole project, from refs, worktrees, diffs and files of tests."""

from __future__ import annotations

import fnmatch
import itertools
import os
import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pytest_aces.core.errors import AcesError
from pytest_aces.core.matrix import CURRENT
from pytest_aces.core.overlay import Overlay
from pytest_aces.core.source import git, project
from pytest_aces.core.source.merging import MAX_BYTES, Merged, Merger, Unmergeable

#: A comparison runs about the square of this many jobs.
MOST_PATCHES = 200


@dataclass(frozen=True)
class Patch:
    name: str
    overlay: Overlay = field(default_factory=Overlay)
    #: By old name, the new name of each file that it renames.
    renamed: dict[str, str] = field(default_factory=dict)
    #: What it changes that is no file of the project: submodules, and files above the rootdir.
    outside: list[str] = field(default_factory=list)
    #: Why it has no overlay, as a sentence.
    problem: str | None = None
    #: Where it is a file of tests that the user named, that file's path in the overlay.
    test_file: str | None = None


def locate(root: Path, cwd: Path, typed: Sequence[str]) -> dict[str, Path | str]:
    """Find each patch's path or commit by its name. A slip raises."""
    found: dict[str, Path | str] = {}
    for word in typed:
        for name in _expanded(root, cwd, word.rstrip("/\\") or word):
            found[name] = _origin(root, cwd, name)
    if CURRENT in found:
        other = f"./{CURRENT}" if isinstance(found[CURRENT], Path) else f"heads/{CURRENT}"
        raise AcesError(f"{CURRENT} is our name for the working tree. Write {other} instead.")
    if len(found) > MOST_PATCHES:
        raise AcesError(f"{len(found)} patches are more than the limit of {MOST_PATCHES}.")
    return found


def read_patches(root: Path, origins: dict[str, Path | str], home: str = ".") -> list[Patch]:
    """Read each patch. A file of tests from elsewhere is put into the folder ``home``."""
    with tempfile.TemporaryDirectory(prefix="aces-") as scratch:
        try:
            merger = Merger(root, Path(scratch))
        except Unmergeable as error:
            raise AcesError(f"The working tree {error}.") from None
        return [_read(root, merger, name, origin, home) for name, origin in origins.items()]


def of_tests(root: Path, name: str, data: bytes, folder: str, stem: str) -> Patch:
    """Return a patch that adds a file of tests, under a name that is free."""
    stem = re.sub(r"\W", "_", stem.removeprefix("test_"))
    endings = itertools.chain([""], map("_{}".format, itertools.count(2)))
    places = (Path(folder, f"test_{stem}{ending}.py").as_posix() for ending in endings)
    place = next(place for place in places if not os.path.lexists(root / place))
    return Patch(name, Overlay({place: data}), test_file=place)


def _expanded(root: Path, cwd: Path, word: str) -> list[str]:
    """Expand a glob, which is any name with a sign that no ref can have."""
    if set("*?[").isdisjoint(word) or os.path.lexists(cwd / word):
        return [word]
    remote = git.ref_names(root, "refs/remotes")
    for known, glob in (
        (git.ref_names(root, "refs/heads"), word),
        (remote, word),
        (remote, f"origin/{word}"),
    ):
        if names := [n for n in known if fnmatch.fnmatchcase(n, glob) and not n.endswith("/HEAD")]:
            return names
    raise AcesError(f"No branch matches {word!r}.")


def _origin(root: Path, cwd: Path, name: str) -> Path | str:
    path = cwd / os.path.expanduser(name)
    if not (name and os.path.exists(path)):
        try:
            return git.Ref(root, name).commit
        except git.UnknownRef as error:
            raise AcesError(f"There is no file or folder {name!r}, and {error}") from None
    if git.is_ref(root, name):
        kind = "folder" if path.is_dir() else "file"
        raise AcesError(
            f"{name} is both a ref and a {kind}. Write ./{name} for the {kind}, or {name}~0 for "
            "the ref."
        )
    if not path.is_dir():
        return path
    top = project.repository_of(path.resolve())
    if top == project.repository_of(root.resolve()) or not (top / ".git").exists():
        raise AcesError(f"The folder {name} is no other worktree or clone of this repository.")
    return top


def _read(root: Path, merger: Merger, name: str, origin: Path | str, home: str) -> Patch:
    try:
        if isinstance(origin, Path) and origin.suffix == ".py" and origin.is_file():
            return _test_file(root, name, origin.resolve(), home)
        merged = _merged(merger, origin)
    except Unmergeable as error:
        return Patch(name, problem=f"{name} {error}.")
    prefix = f"{root.relative_to(merger.top).as_posix()}/".removeprefix("./")
    inside = {path: path.removeprefix(prefix) for path in merged.files if path.startswith(prefix)}
    return Patch(
        name,
        Overlay(
            {inside[path]: merged.files[path] for path in inside},
            {inside[path]: mode for path, mode in merged.modes.items() if path in inside},
        ),
        {
            inside[old]: inside[new]
            for old, new in merged.renamed.items()
            if {old, new} <= {*inside}
        },
        sorted({*merged.submodules, *merged.files} - inside.keys()),
    )


def _merged(merger: Merger, origin: Path | str) -> Merged:
    if isinstance(origin, str):
        return merger.merge(origin)
    if origin.is_dir():
        return merger.merge(merger.snapshot(origin))
    return merger.apply(_content(origin))


def _test_file(root: Path, name: str, path: Path, home: str) -> Patch:
    if path.is_relative_to(root.resolve()):
        place = path.relative_to(root.resolve()).as_posix()
        if project.is_test_file(place) and project.is_own(root, place):
            return Patch(name, Overlay({place: _content(path)}), test_file=place)
    return of_tests(root, name, _content(path), home, path.stem)


def _content(path: Path) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise Unmergeable(f"cannot be read: {error.strerror}") from None
