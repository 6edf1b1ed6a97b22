"""A progress bar with a token count, on standard error."""

from __future__ import annotations

import shutil
import sys

_WIDTH = 20


class Progress:
    """A terminal gets one line that is redrawn. A log gets a line whenever replies arrive."""

    def __init__(self) -> None:
        #: Shown before the bar.
        self.title = ""
        self._drawn = ""
        self._logged = 0

    def update(self, done: int, total: int, tokens: int) -> None:
        bar = "#" * (_WIDTH * done // max(total, 1))
        line = f"{self.title} [{bar:.<{_WIDTH}}] {done}/{total} replies, {tokens:,} tokens".lstrip()
        if sys.stderr.isatty():
            self._draw(line[: shutil.get_terminal_size().columns - 1])
        elif done != self._logged:
            self._logged = done
            print(line, file=sys.stderr, flush=True)

    def say(self, message: str) -> None:
        self.clear()
        print(message, file=sys.stderr, flush=True)

    def clear(self) -> None:
        self._logged = 0
        self._draw("")

    def _draw(self, line: str) -> None:
        if line != self._drawn:
            print(f"\r{line:<{len(self._drawn)}}\r", end="", file=sys.stderr, flush=True)
            self._drawn = line
