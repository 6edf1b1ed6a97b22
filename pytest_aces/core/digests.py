"""Short names for contents, by which two versions of a file are told apart."""

from __future__ import annotations

import hashlib
import os
import stat


def digest(data: bytes) -> str:
    """Return a short name for the data. Stored results hold these, so the formula must stay."""
    return hashlib.sha256(data).hexdigest()[:32]


#: A larger file is known by its size and time alone.
_LARGEST_READ = 10_000_000


def content_digest(path: str) -> str:
    """Name a file by its content, so that a fresh checkout or a new environment changes nothing."""
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            return "no file"
        if status.st_size > _LARGEST_READ:
            is_installed = "site-packages" in path
            return f"{status.st_size} {0 if is_installed else status.st_mtime_ns}"
        with open(path, "rb") as file:
            return hashlib.blake2b(file.read(), digest_size=16).hexdigest()
    except OSError:
        return "missing"
