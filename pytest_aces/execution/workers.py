"""The workers of this machine."""

from __future__ import annotations

import contextlib
import os
import queue
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

from pytest_aces.execution.job import Job, Report, Setup
from pytest_aces.execution.slot import Conditions, Interrupted, Slot
from pytest_aces.execution.worker.keeper import remove


class Workers(Protocol):
    #: How many jobs can run at once.
    size: int

    def run(self, job: Job) -> Report:
        """Any thread may call this. It waits for its turn."""

    def close(self) -> None:
        """Stop what is running, and leave no process or file behind."""


def processor_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class LocalWorkers:
    def __init__(self, setup: Setup, size: int) -> None:
        self.size = size
        self._folder = Path(tempfile.mkdtemp(prefix="aces-")).resolve()
        (self._folder / "bytecode").mkdir()
        self._conditions = Conditions()
        # The last one used is the first to be used again, so few jobs start few processes.
        self._idle: queue.LifoQueue[Slot] = queue.LifoQueue()
        for number in range(size):
            self._idle.put(Slot(setup, self._folder / str(number), self._conditions))
        self._turnstile = threading.Lock()
        self._sharers: set[object] = set()

    def run(self, job: Job) -> Report:
        """Tests that turn out to use something outside their worker get the machine alone."""
        tests = job.kind, job.target, tuple(job.files or ())
        if tests not in self._sharers:
            with self._take(1) as slot:
                if tests not in self._sharers:
                    report = slot.run(job)
                    if self.size == 1 or not report.facts.get("shared"):
                        return report
                    self._sharers.add(tests)
        with self._take(self.size) as slot:
            return slot.run(job)

    def close(self) -> None:
        self._conditions.stopping.set()
        with self._turnstile:
            slots = [self._idle.get() for _ in range(self.size)]
            for slot in slots:
                slot.close()
                self._idle.put(slot)
        remove(str(self._folder))

    @contextlib.contextmanager
    def _take(self, count: int) -> Iterator[Slot]:
        with self._turnstile:
            slots = [self._idle.get() for _ in range(count)]
        try:
            if self._conditions.stopping.is_set():
                raise Interrupted
            yield slots[0]
        finally:
            for slot in reversed(slots):
                self._idle.put(slot)
