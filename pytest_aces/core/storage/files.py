"""Read and write whole files, with a message where that fails."""

from __future__ import annotations

import contextlib
import os
import shutil
import stat
from pathlib import Path

from pytest_aces.core.errors import AcesError
from pytest_aces.core.overlay import EXECUTABLE, LINK

MAX_BYTES = 5_000_000


def read_bytes(path: Path, name: str) -> bytes:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise AcesError(f"{name} is larger than the limit of {MAX_BYTES // 10**6} MB.")
        return path.read_bytes()
    except OSError as error:
        raise AcesError(f"{name} cannot be read: {error.strerror}.") from None


def read_entry(path: Path) -> bytes | None:
    """Return a file as git sees it: a link is the path that it points to.

    None if there is neither.
    """
    try:
        if path.is_symlink():
            return os.fsencode(os.readlink(path))
        return path.read_bytes() if path.is_file() else None
    except OSError as error:
        raise AcesError(f"{path} cannot be read: {error.strerror}.") from None


def make_entry(path: Path, data: bytes, mode: str | None, like: Path) -> None:
    """Make a new file or link.

    It has the rights of ``like``, as far as git's ``mode`` leaves them.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    if mode == LINK:
        return path.symlink_to(os.fsdecode(data))
    path.write_bytes(data)
    if like.is_file() and not (mode and like.is_symlink()):
        shutil.copymode(like, path)
    if mode:
        rights = stat.S_IMODE(path.stat().st_mode) & ~0o111
        path.chmod(rights | (rights & 0o444) >> 2 if mode == EXECUTABLE else rights)


def write_atomically(path: Path, data: bytes) -> None:
    """Write so that readers see the old bytes or the new, even if we are killed. Modes are kept."""
    path = Path(os.path.realpath(path))
    draft = path.with_name(f".{os.urandom(16).hex()}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(data)
        if path.exists():
            shutil.copymode(path, draft)
        os.replace(draft, path)
    except OSError as error:
        raise AcesError(f"{path} cannot be written: {error.strerror}.") from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def remove(path: str) -> None:
    """Remove a file or a tree, also where a test took away its own permissions."""
    with contextlib.suppress(OSError):
        if os.path.islink(path) or not os.path.isdir(path):
            return os.unlink(path)
        shutil.rmtree(path, ignore_errors=True)
        if os.path.exists(path):
            os.chmod(path, 0o700)
            for name in os.listdir(path):
                remove(os.path.join(path, name))
            os.rmdir(path)
