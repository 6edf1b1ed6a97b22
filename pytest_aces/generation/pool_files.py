"""Add files to a pool. Each gets a name that is free, so nothing is ever overwritten."""

from __future__ import annotations

import contextlib
import re
from pathlib import Path

from pytest_aces.core.errors import AcesError
from pytest_aces.core.source.python_file import Source
from pytest_aces.core.storage.files import write_atomically
from pytest_aces.generation.backend import Reply
from pytest_aces.generation.context import Context
from pytest_aces.generation.suites import read_tests
from pytest_aces.pool import Pool


def add_candidate(pool: Pool, code: str, note: str, stem: str = "gen") -> Path:
    """Write ``candidates/STEM_NN.py``, with ``note`` as a comment on its first line."""
    return _add(pool.folder / "candidates", stem, code, note)


def add_tests(pool: Pool, code: str, note: str, stem: str = "gen") -> Path:
    """Write ``tests/test_STEM_NN.py``, with ``note`` as a comment on its first line."""
    return _add(pool.folder / "tests", f"test_{stem}", code, note)


def add_new_tests(
    pool: Pool, context: Context, reply: Reply, note: str, known: set[str], stem: str = "gen"
) -> tuple[int, list[str]]:
    """Return how many of the reply's tests were not ``known``, and why each other one
    was left out.
    """
    suite = read_tests(reply, context)
    new = [test for test in suite.tests if test.fingerprint not in known]
    known.update(test.fingerprint for test in new)
    if new:
        add_tests(pool, suite.render(new), note, stem)
    if not suite.tests and not suite.dropped:
        return 0, ["cut off" if reply.is_cut else "reply without a test"]
    return len(new), suite.dropped + ["repeated"] * (len(suite.tests) - len(new))


def known_tests(pool: Pool, context: Context) -> set[str]:
    """Return the fingerprints of those in the pool."""
    known: set[str] = set()
    for name in pool.test_files():
        # Judging reports a file that is broken.
        with contextlib.suppress(AcesError):
            text = Source.read(pool.root, name).text
            known.update(test.fingerprint for test in read_tests(Reply(text), context).tests)
    return known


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
