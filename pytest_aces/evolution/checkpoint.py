"""A run that is under way, saved after each generation."""

from __future__ import annotations

import random
from dataclasses import asdict

from pytest_aces.core.digests import digest
from pytest_aces.core.records import load
from pytest_aces.core.storage.documents import reading
from pytest_aces.core.storage.state import state_path, write_state
from pytest_aces.evolution.run import Run
from pytest_aces.pool import Pool

FORMAT = 1


class Checkpoint:
    def __init__(self, pool: Pool, *premises: object) -> None:
        """A run is resumed only while the target's file and the ``premises`` are the same."""
        self._root = pool.root
        self._path = state_path(pool.root, "checkpoints", pool.target)
        self._key = digest(pool.source.data + ascii(premises).encode())

    def exists(self) -> bool:
        return self._path.exists()

    def resume(self, generator: random.Random) -> Run | None:
        """Return the saved run, with the generator put back to where it was."""
        if not self.exists():
            return None
        remedy = "Delete the checkpoint to start again. No saved reply will be paid for twice."
        with reading(self._path, FORMAT, remedy) as saved:
            if saved["key"] != self._key:
                return None
            version, state, gauss = saved["generator"]
            generator.setstate((version, tuple(state), gauss))
            return load(Run, saved["run"])

    def save(self, run: Run, generator: random.Random) -> None:
        content = {"key": self._key, "run": asdict(run), "generator": generator.getstate()}
        write_state(self._root, self._path, {"format": FORMAT, **content})

    def delete(self) -> None:
        self._path.unlink(missing_ok=True)
