"""One line that says what is going on, for a terminal."""

from __future__ import annotations

import shutil
import threading
from collections.abc import Callable


class Progress:
    """Any thread may call these. Without ``write``, nothing is shown."""

    def __init__(self, write: Callable[[str], object] | None = None) -> None:
        self._write = write
        self._lock = threading.Lock()
        self._stage = ""
        self._done = self._total = self._width = 0

    def stage(self, text: str) -> None:
        with self._lock:
            self._stage, self._done, self._total = text, 0, 0
            self._show()

    def expect(self, count: int) -> None:
        with self._lock:
            self._total += count
            self._show()

    def advance(self) -> None:
        with self._lock:
            self._done += 1
            self._show()

    def close(self) -> None:
        with self._lock:
            if self._write and self._width:
                self._write(f"\r{' ' * self._width}\r")
            self._write = None

    def _show(self) -> None:
        if self._write:
            count = f" {self._done}/{self._total}" if self._total else ""
            line = f"aces: {self._stage}{count}"[: shutil.get_terminal_size().columns - 1]
            self._write("\r" + line.ljust(self._width))
            self._width = max(self._width, len(line))
