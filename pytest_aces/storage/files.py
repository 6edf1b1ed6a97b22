"""Read and write whole files, with a message where that fails."""

from __future__ import annotations

import contextlib
import os
import shutil
from pathlib import Path

from pytest_aces.vocabulary.errors import AcesError

MAX_BYTES = 5_000_000


def read_bytes(path: Path, name: str) -> bytes:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise AcesError(f"{name} is larger than the limit of {MAX_BYTES // 10**6} MB.")
        return path.read_bytes()
    except OSError as error:
        raise AcesError(f"{name} cannot be read: {error.strerror}.") from None


def write_atomically(path: Path, data: bytes) -> None:
    """Readers see the old bytes or the new, whenever we are killed. Links and modes are kept."""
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
    """A file or a tree, also where a test took away its own permissions."""
    with contextlib.suppress(OSError):
        if os.path.islink(path) or not os.path.isdir(path):
            return os.unlink(path)
        shutil.rmtree(path, ignore_errors=True)
        if os.path.exists(path):
            os.chmod(path, 0o700)
            for name in os.listdir(path):
                remove(os.path.join(path, name))
            os.rmdir(path)
