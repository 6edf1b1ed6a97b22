"""A run that is under way, saved after each generation."""

from __future__ import annotations

import json
import random
from dataclasses import asdict

from pytest_aces.errors import AcesError
from pytest_aces.evolution.run import Run
from pytest_aces.pool import Pool, store
from pytest_aces.pool.source import digest
from pytest_aces.records import load

FORMAT = 1


class Checkpoint:
    def __init__(self, pool: Pool, *premises: object) -> None:
        """A run is resumed only while the target's file and the ``premises`` are the same."""
        self._root = pool.root
        self._path = store.state_path(pool.root, "checkpoints", pool.target)
        self._key = digest(pool.source.data + ascii(premises).encode())

    def exists(self) -> bool:
        return self._path.exists()

    def resume(self, generator: random.Random) -> Run | None:
        """The saved run, with the generator put back to where it was."""
        if not self.exists():
            return None
        try:
            saved = json.loads(self._path.read_bytes())
            if saved["format"] != FORMAT:
                raise ValueError(f"its format is {saved['format']!r}, not {FORMAT}")
            if saved["key"] != self._key:
                return None
            version, state, gauss = saved["generator"]
            generator.setstate((version, tuple(state), gauss))
            return load(Run, saved["run"])
        except (OSError, ValueError, KeyError, TypeError, OverflowError) as error:
            raise AcesError(
                f"The checkpoint {self._path} cannot be read: {error}. "
                "Delete it to start again. Replies that are saved will not be paid for twice."
            ) from None

    def save(self, run: Run, generator: random.Random) -> None:
        content = {"key": self._key, "run": asdict(run), "generator": generator.getstate()}
        store.write_state(self._root, self._path, {"format": FORMAT, **content})

    def delete(self) -> None:
        self._path.unlink(missing_ok=True)
