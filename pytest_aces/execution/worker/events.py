"""A worker's account of what it does, written as it happens."""

from __future__ import annotations

import json
import os

# Bound now, since a test may replace them.
_write, _getpid, _exit, _encode = os.write, os.getpid, os._exit, json.JSONEncoder().encode


class Events:
    def __init__(self) -> None:
        self._fd: int | None = None
        self._pid = 0

    def open(self, path: str) -> None:
        self._fd = os.open(path, os.O_WRONLY | os.O_APPEND | getattr(os, "O_BINARY", 0))
        self._pid = _getpid()

    def send(self, *event: object) -> None:
        if self._fd is not None:
            _write(self._fd, _encode(event).encode() + b"\n")

    def leave_if_forked(self) -> None:
        """A process that a test forked must not carry on with the remaining tests."""
        if _getpid() != self._pid:
            _exit(0)
