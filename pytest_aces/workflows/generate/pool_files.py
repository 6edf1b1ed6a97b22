"""Add files to a pool. Each gets a name that is free, so nothing is ever overwritten."""

from __future__ import annotations

import re
from pathlib import Path

from pytest_aces.candidates.pool import Pool
from pytest_aces.storage.files import write_atomically
from pytest_aces.vocabulary.errors import AcesError


def add_candidate(pool: Pool, code: str, note: str, stem: str = "gen") -> Path:
    """Write ``candidates/STEM_NN.py``, with ``note`` as a comment on its first line."""
    return _add(pool.folder / "candidates", stem, code, note)


def add_tests(pool: Pool, code: str, note: str, stem: str = "gen") -> Path:
    """Write ``tests/test_STEM_NN.py``, with ``note`` as a comment on its first line."""
    return _add(pool.folder / "tests", f"test_{stem}", code, note)


def _add(folder: Path, stem: str, code: str, note: str) -> Path:
    # A model's name must stay inside the comment, and not pass for a declaration of encoding.
    words = "".join(char if char.isprintable() else " " for char in note)
    comment = re.sub(r"coding(?=[:=])", "coding ", words)
    found = (re.fullmatch(rf"{re.escape(stem)}_(\d+)", p.stem.lower()) for p in folder.glob("*"))
    number = max((int(match[1]) for match in found if match), default=0)
    while True:
        number += 1
        path = folder / f"{stem}_{number:02}.py"
        try:
            folder.mkdir(parents=True, exist_ok=True)
            # Claim the name first, in case another run is adding to the same pool.
            path.touch(exist_ok=False)
        except OSError as error:
            if path.exists():
                continue
            raise AcesError(f"{path} cannot be written: {error.strerror}.") from None
        write_atomically(path, f"# {comment}\n\n{code}".encode())
        return path
