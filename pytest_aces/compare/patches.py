"""Patches: candidates for the whole project, from refs, worktrees and diff files."""

from __future__ import annotations

import fnmatch
import os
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


def read_patches(root: Path, origins: dict[str, Path | str]) -> list[Patch]:
    with tempfile.TemporaryDirectory(prefix="aces-") as scratch:
        try:
            merger = Merger(root, Path(scratch))
        except Unmergeable as error:
            raise AcesError(f"The working tree {error}.") from None
        return [_read(root, merger, name, origin) for name, origin in origins.items()]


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


def _read(root: Path, merger: Merger, name: str, origin: Path | str) -> Patch:
    try:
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
    try:
        with open(origin, "rb") as file:
            diff = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise Unmergeable(f"cannot be read: {error.strerror}") from None
    return merger.apply(diff)
