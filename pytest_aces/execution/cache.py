"""Reports from earlier runs. Each holds for as long as its own inputs stay the same."""

from __future__ import annotations

import contextlib
import functools
import pickle
import sqlite3
import threading
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from pytest_aces.core.digests import content_digest, digest
from pytest_aces.core.errors import AcesError
from pytest_aces.core.storage.files import remove
from pytest_aces.core.storage.state import state_folder
from pytest_aces.execution.inputs import ChangedMeanwhile, Inputs
from pytest_aces.execution.monitor.unpatched import time
from pytest_aces.execution.report import Report

#: Past this size, what earlier runs used is dropped, the oldest first.
MAX_BYTES = 200_000_000
#: A file of another version is thrown away. Those before 2 may hold secrets.
_VERSION = 3
_TABLE = "CREATE TABLE IF NOT EXISTS items (key TEXT PRIMARY KEY, value BLOB, used INTEGER)"


class Cache:
    """One table holds reports, their sets of inputs, and old versions of Python files.

    Whatever goes wrong with it, the jobs can be run again. Any thread may call these.
    """

    def __init__(self, root: Path, inputs: Inputs, *, is_kept: bool) -> None:
        self._inputs, self._started = inputs, time.time_ns()
        self._lock = threading.RLock()
        self._used: set[str] = set()
        self._holds = functools.cache(self._check)
        self._old_source = functools.cache(self._read)
        self._stored_once: dict[frozenset[str], str | None] = {}
        self._path: Path | None = None
        with contextlib.suppress(AcesError):
            self._path = state_folder(root) / "cache.sqlite" if is_kept else None
        self._db = self._connect()

    def get(self, key: str, *, stale: bool = False) -> Report | None:
        """Return the stored report. ``stale`` also takes a report whose inputs have changed."""
        if entry := self._load(self._entry(key)):
            input_sets, report = entry
            if stale or all(map(self._holds, input_sets)):
                return report  # type: ignore[no-any-return]
        return None

    def put(self, key: str, report: Report, input_sets: Iterable[str | None]) -> None:
        """Store a report, unless one of the ``input_sets`` from ``stamp`` is missing."""
        if None not in (input_sets := list(input_sets)):
            self._write({self._entry(key): pickle.dumps((input_sets, report))})

    def stamp(self, names: Collection[str], since_ns: int) -> str | None:
        """Store how these inputs are now. None if one has changed since the job began."""
        try:
            stamps = self._inputs.stamps(sorted(names), since_ns)
            data = pickle.dumps(stamps)
            key = digest(ascii(stamps).encode())
            items = {} if key in self._used else {key: data}
            for name, path in self._inputs.sources(stamps).items():
                if name not in self._used and content_digest(path) == name:
                    items[name] = Path(path).read_bytes()
        except (ChangedMeanwhile, OSError):
            return None
        self._write(items)
        return key

    def stamp_once(self, names: frozenset[str]) -> str | None:
        """Stamp the inputs of a warm process, which many jobs share."""
        with self._lock:
            if names not in self._stored_once:
                self._stored_once[names] = self.stamp(names, self._started)
            return self._stored_once[names]

    def close(self) -> None:
        with self._lock, contextlib.closing(self._db), contextlib.suppress(sqlite3.Error), self._db:
            used = [(self._started, key) for key in self._used]
            self._db.executemany("UPDATE items SET used = ? WHERE key = ?", used)
            total = 0
            sizes = "SELECT used, sum(length(value)) FROM items GROUP BY used ORDER BY used DESC"
            for when, size in self._db.execute(sizes).fetchall():
                if (total := total + size) > MAX_BYTES and when < self._started:
                    self._db.execute("DELETE FROM items WHERE used = ?", [when])

    def _entry(self, key: str) -> str:
        return digest(f"{self._inputs.context} {key}".encode(errors="backslashreplace"))

    def _check(self, input_set: str) -> bool:
        stamps = self._load(input_set)
        return stamps is not None and all(
            self._inputs.holds(name, stamp, self._old_source) for name, stamp in stamps.items()
        )

    def _load(self, key: str) -> Any:
        try:
            return (data := self._read(key)) and pickle.loads(data)
        except Exception:  # Another version of ours may have written it.
            return None

    def _read(self, key: str) -> bytes | None:
        with self._lock, contextlib.suppress(sqlite3.Error):
            for (value,) in self._db.execute("SELECT value FROM items WHERE key = ?", [key]):
                self._used.add(key)
                return bytes(value)
        return None

    def _write(self, items: dict[str, bytes]) -> None:
        rows = [(key, value, self._started) for key, value in items.items()]
        with self._lock, contextlib.suppress(sqlite3.Error), self._db:
            self._db.executemany("REPLACE INTO items VALUES (?, ?, ?)", rows)
            self._used.update(items)

    def _connect(self) -> sqlite3.Connection:
        """Open the file, a new one if that is ruined, or else one in memory."""
        for path in (self._path, self._path) if self._path else ():
            with contextlib.ExitStack() as exits, contextlib.suppress(sqlite3.OperationalError):
                db = sqlite3.connect(path, timeout=30, check_same_thread=False)
                exits.callback(db.close)
                with contextlib.suppress(sqlite3.DatabaseError):
                    db.execute("PRAGMA synchronous = OFF")
                    if db.execute("PRAGMA user_version").fetchone() != (_VERSION,):
                        db.executescript(
                            f"DROP TABLE IF EXISTS items; PRAGMA user_version = {_VERSION}; VACUUM"
                        )
                    db.execute(_TABLE)
                    exits.pop_all()
                    return db
            remove(str(path))
        db = sqlite3.connect(":memory:", check_same_thread=False)
        db.execute(_TABLE)
        return db
