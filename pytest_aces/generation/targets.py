"""The functions that a command line means: by name, by file, or by what git says has changed."""

from __future__ import annotations

import ast
import os
import subprocess
from pathlib import Path, PurePosixPath

from pytest_aces.errors import AcesError
from pytest_aces.pool import Target
from pytest_aces.pool.source import Source
from pytest_aces.pool.target import relative_path


def targets_in(root: Path, typed: str) -> list[Target]:
    """Every function and method of a file."""
    if not typed.endswith(".py"):
        raise AcesError(f"{typed!r} is neither a target, path/to/file.py::name, nor a Python file.")
    path = relative_path(typed, root)
    return [Target(path, name) for name in Source.read(root, path).qualnames()]


def changed_targets(root: Path, ref: str) -> list[Target]:
    """Those that are new or differ from ``ref`` on disk, in more than layout and comments."""
    commit = _git(root, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}", ref=ref)
    before = commit.decode().strip()
    listing = _git(root, "diff", "--name-status", "-z", "--relative", "-M", before, "--", "*.py")
    untracked = _git(root, "ls-files", "-z", "--others", "--exclude-standard", "--", "*.py")
    old_paths: dict[str, str | None] = dict.fromkeys(_fields(untracked))
    fields = iter(_fields(listing))
    for status in fields:
        old = next(fields)
        new = next(fields) if status[0] in "RC" else old
        if status != "D":
            old_paths[new] = None if status == "A" else old

    found = []
    for path in sorted(filter(_is_product_code, old_paths)):
        now = _forms(Source.read(root, path))
        was = _old_forms(root, before, old_paths[path])
        found += [Target(path, name) for name in now if now[name] != was.get(name)]
    return found


def _old_forms(root: Path, commit: str, path: str | None) -> dict[str, list[str]]:
    if path is None:
        return {}
    data = _git(root, "show", f"{commit}:./{path}")
    try:
        return _forms(Source.from_bytes(data, path))
    except AcesError:
        return {}


def _forms(source: Source) -> dict[str, list[str]]:
    return {
        name: [ast.dump(node) for node in source.definitions(name.split("."))]
        for name in source.qualnames()
    }


def _is_product_code(path: str) -> bool:
    file = PurePosixPath(path)
    is_test = file.stem.startswith("test_") or file.stem.endswith("_test")
    is_aside = any(part.startswith(".") or part in ("test", "tests") for part in file.parts)
    return not (is_test or is_aside or file.name == "conftest.py")


def _fields(output: bytes) -> list[str]:
    return [os.fsdecode(field) for field in output.split(b"\0") if field]


def _git(root: Path, *args: str, ref: str | None = None) -> bytes:
    try:
        done = subprocess.run(["git", *args], cwd=root, capture_output=True, check=False)
    except OSError:
        raise AcesError("--changed needs git, which is not on the PATH.") from None
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().partition("\n")[0]
        what = "--changed" if ref is None else f"--changed={ref} names no commit here"
        raise AcesError(f"{what}. git said: {said}")
    return done.stdout
