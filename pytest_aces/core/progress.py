"""Say how far a long run has come."""

from __future__ import annotations

import contextlib
import os
import shutil
import threading
from collections.abc import Iterator
from typing import TextIO

#: A short run shows nothing in a log. A longer one gets a line after this long, and then at
#: this interval, which also keeps CI from taking the job for stuck.
FIRST_LINE_SECONDS, LINE_SECONDS = 3.0, 10.0
#: Our servers set this variable. Their child then writes every half second, with that mark.
WATCHED, MARK = "ACES_PROGRESS", "progress: "


class Progress:
    """A terminal gets one line that is redrawn, and a log gets a line now and then.

    Any thread may call these. Without a stream, nothing is shown.
    """

    def __init__(self, stream: TextIO | None = None, *, is_mid_line: bool = False) -> None:
        self._stream = stream
        #: Written before anything else.
        self._lead = "\n" if is_mid_line else ""
        self._is_terminal = bool(stream and stream.isatty())
        self._is_watched = WATCHED in os.environ
        self._lock = threading.RLock()
        self._stage = self._detail = self._drawn = self._logged = ""

    @contextlib.contextmanager
    def showing(self) -> Iterator[None]:
        """Keep a log informed for as long as this lasts, and leave a terminal's line empty."""
        is_over = threading.Event()

        def log() -> None:
            pause = 0.5 if self._is_watched else FIRST_LINE_SECONDS
            while not is_over.wait(pause):
                self._log()
                pause = 0.5 if self._is_watched else LINE_SECONDS

        logger = threading.Thread(target=log, daemon=True)
        if self._stream and not self._is_terminal:
            logger.start()
        try:
            yield
        finally:
            is_over.set()
            if logger.ident:
                logger.join()
            self._draw("")

    def stage(self, text: str) -> None:
        self._stage = text
        self.update("", is_news=self._is_watched)

    @property
    def has_stage(self) -> bool:
        return bool(self._stage)

    def update(self, detail: str, *, is_news: bool = False) -> None:
        """Show how far the stage has come. A log gets ``is_news`` at once."""
        self._detail = detail
        if is_news and not self._is_terminal:
            self._log()
        self._draw(self._line)

    def say(self, message: str) -> None:
        """Write a line that stays."""
        with self._lock:
            self._draw("")
            if self._stream and message:
                self._write(f"{message}\n")

    def _log(self) -> None:
        if not self._is_watched:
            self.say(self._line)
        elif self._line not in ("", self._logged):
            self._logged = self._line
            self.say(MARK + self._logged.removeprefix("aces: "))

    @property
    def _line(self) -> str:
        return ": ".join(filter(None, [self._stage, self._detail]))

    def _draw(self, line: str) -> None:
        if not self._is_terminal:
            return
        line = line[: shutil.get_terminal_size().columns - 1]
        with self._lock:
            if line != self._drawn:
                self._write(f"\r{line:<{len(self._drawn)}}\r")
                self._drawn = line

    def _write(self, text: str) -> None:
        print(self._lead + text, end="", file=self._stream, flush=True)
        self._lead = ""
