"""Interrupt made-up code that overruns, from a thread, since Windows has no alarm signal."""

from __future__ import annotations

import contextlib
import math
import signal
import threading
from collections.abc import Iterator

from pytest_aces.execution.monitor.callers import is_called_by
from pytest_aces.execution.monitor.unpatched import time

#: Below this limit, in seconds, a call would be cut short by the scheduler's whim.
SHORTEST_LIMIT = 0.002


class OutOfTime(BaseException):
    pass


class Timer:
    """A context manager for the main thread, within which blocks can be given a limit."""

    def __init__(self, precision: float = 2 * SHORTEST_LIMIT) -> None:
        self._precision, self._ends = precision, math.inf
        self._is_over = threading.Event()
        #: Whether the latest block was interrupted, even if it caught that and carried on.
        self.has_expired = False

    def __enter__(self) -> Timer:
        self._previous = signal.signal(signal.SIGINT, self._interrupt)
        self._watcher = threading.Thread(target=self._watch, daemon=True)
        self._watcher.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._is_over.set()
        self._watcher.join()
        signal.signal(signal.SIGINT, self._previous)

    @contextlib.contextmanager
    def limit(self, seconds: float) -> Iterator[None]:
        try:
            self._ends, self.has_expired = time.monotonic() + seconds, False
            yield
            self._ends = math.inf
        except OutOfTime:
            self._ends = math.inf

    def _watch(self) -> None:
        # It repeats, for code that catches the first interruption.
        while not self._is_over.wait(self._precision):
            if time.monotonic() <= self._ends:
                continue
            if hasattr(signal, "pthread_kill"):  # Only this wakes a sleeper on POSIX.
                signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
            else:
                signal.raise_signal(signal.SIGINT)

    def _interrupt(self, *_: object) -> None:
        # An import is slow, and must not be left half done.
        if time.monotonic() > self._ends and not is_called_by("importlib._bootstrap"):
            self.has_expired = True
            raise OutOfTime
