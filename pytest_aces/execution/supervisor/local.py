"""The workers of this machine."""

from __future__ import annotations

import contextlib
import os
import queue
import tempfile
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Protocol

from pytest_aces.core.storage.files import remove
from pytest_aces.execution.job import Job, Setup
from pytest_aces.execution.project_files import ProjectFiles
from pytest_aces.execution.report import Report
from pytest_aces.execution.supervisor import environment
from pytest_aces.execution.supervisor.slot import Machine, Slot


class Workers(Protocol):
    #: How many jobs can run at once.
    size: int

    def run(self, job: Job, on_cells: Callable[[int], None]) -> Report:
        """Run the job when its turn comes, and say how many more tests ended.

        Any thread may call.
        """

    def close(self) -> None:
        """Stop what is running, and leave no process or file behind."""


def processor_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class LocalWorkers:
    def __init__(self, setup: Setup, size: int, files: ProjectFiles) -> None:
        self.size = size
        stand_ins = (text for texts in environment.stand_ins(setup).values() for text in texts)
        secrets = frozenset([*files.known_secrets(setup.environ).values, *stand_ins])
        self._folder = Path(tempfile.mkdtemp(prefix="aces-")).resolve()
        self._machine = Machine(files, secrets)
        # The last one used is the first to be used again, so few jobs start few processes.
        self._idle: queue.LifoQueue[Slot] = queue.LifoQueue()
        for number in range(size):
            self._idle.put(Slot(setup, self._folder, number, self._machine))
        self._turnstile = threading.Lock()
        self._sharers: set[str] = set()
        #: The slots that are at work, and those of them that have not been so alone.
        self._busy: set[Slot] = set()
        self._overlapped: set[Slot] = set()

    def run(self, job: Job, on_cells: Callable[[int], None]) -> Report:
        """Run the job, with the machine to itself if its tests use something outside
        their worker.
        """
        tests = repr(job.tests)
        if tests not in self._sharers and not job.is_open:
            with self._take(1) as slot:
                if tests not in self._sharers:
                    report = slot.run(job, on_cells)
                    if report.is_shared:
                        self._sharers.add(tests)
                    if not (report.is_shared and slot in self._overlapped):
                        return report
        with self._take(self.size) as slot:
            return slot.run(job, on_cells)

    def close(self) -> None:
        self._machine.stopping.set()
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
            self._busy.add(slots[0])
            self._overlapped.discard(slots[0])
            if len(busy := self._busy.copy()) > 1:
                self._overlapped |= busy
        try:
            self._machine.check_stopping()
            yield slots[0]
        finally:
            self._busy.discard(slots[0])
            for slot in reversed(slots):
                self._idle.put(slot)
