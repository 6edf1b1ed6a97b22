"""``.aces/.state``: results, caches and checkpoints, in a folder that ignores itself in git."""

from __future__ import annotations

import contextlib
import json
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pytest_aces.core.digests import digest
from pytest_aces.core.errors import AcesError
from pytest_aces.core.storage.files import write_atomically
from pytest_aces.core.target import STATE, Target


def state_folder(root: Path) -> Path:
    """Return the folder, and make it if it is missing."""
    if not (root / STATE / ".gitignore").exists():
        write_atomically(root / STATE / ".gitignore", b"*\n")
    return root / STATE


def state_path(root: Path, kind: str, target: Target) -> Path:
    """Return where one kind of state is kept for a target.

    The digest keeps ``f`` and ``F`` apart.
    """
    return root / STATE / kind / f"{target.qualname[:100]}-{digest(target.id.encode())[:12]}.json"


def write_state(root: Path, path: Path, content: dict[str, Any]) -> None:
    write_state_bytes(root, path, json.dumps(content, default=vars).encode())


def write_state_bytes(root: Path, path: Path, data: bytes) -> None:
    state_folder(root)
    write_atomically(path, data)


@contextlib.contextmanager
def locked(root: Path) -> Iterator[None]:
    """Keep other processes out while a file is read, changed and written back."""
    # SQLite's lock works on every system, and ends with the process that holds it.
    path = state_folder(root) / "lock"
    try:
        with contextlib.closing(sqlite3.connect(path, timeout=30, isolation_level=None)) as lock:
            lock.execute("BEGIN EXCLUSIVE")
            yield
    except sqlite3.Error as error:
        raise AcesError(f"{path} cannot be locked: {error}.") from None
