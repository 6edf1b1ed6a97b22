"""Run jobs one at a time and watch the clock. A hang or a crash costs one cell."""

from __future__ import annotations

import dataclasses
import json
import signal
import sys
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pytest_aces.execution.job import Job, Kind, Report, Setup
from pytest_aces.execution.process import Process, set_sources, write_anew
from pytest_aces.execution.transcript import Transcript
from pytest_aces.execution.worker.containment import MAX_PROCESSES
from pytest_aces.matrix import Cell, Outcome

_POLL_SECONDS = 0.03
#: Time spent waiting for a processor is not held against a test, up to this many limits.
_MOST_WAITING = 10
#: For pytest and its plugins to load, before any of the project's code.
_WARM_UP_SECONDS = 300


class Interrupted(Exception):
    """The run was called off."""


@dataclass
class Conditions:
    """What the slots of one machine have in common."""

    stopping: threading.Event = field(default_factory=threading.Event)
    can_preload: bool = True
    why_not_fork: str | None = None if sys.platform == "linux" else "forking is safe only on Linux"


class Slot:
    def __init__(self, setup: Setup, folder: Path, conditions: Conditions) -> None:
        self._setup, self._folder, self._conditions = setup, folder, conditions
        self._process: Process | None = None
        self._warm_inputs: list[str] = []

    def run(self, job: Job) -> Report:
        """Start as many processes as it takes, each going on where the last one ended."""
        report = Report()
        while True:
            transcript, ending = self._attempt(job)
            report.update(transcript.report)
            kind, subject = transcript.step
            if kind == "done" or job.kind is Kind.REPLAY:
                return report
            if kind == "start":
                report.cells.setdefault(subject, ending)
            elif transcript.has_collected:
                return report
            else:
                report.uncollected[subject] = ending
                if not subject or subject in job.skip:
                    report.uncollected[""] = ending
                    return report
            if kind == "start":
                wanted = report.tests.keys() if job.only is None else report.tests.keys() & job.only
                is_complete = not wanted - report.cells.keys() - set(job.skip)
                if is_complete or (job.stop_at_timeout and ending.outcome is Outcome.TIMEOUT):
                    return report
            job = dataclasses.replace(job, skip=[*job.skip, *transcript.report.cells, subject])

    def close(self) -> None:
        self._discard(is_serving=True)

    def _discard(self, *, is_serving: bool) -> None:
        if self._process:
            self._process.close(is_serving=is_serving)
            self._process = None

    def _attempt(self, job: Job) -> tuple[Transcript, Cell]:
        """What one process reported, and the cell for the step that it did not finish."""
        process, failure = self._ready_process(job)
        transcript = Transcript(self._folder / "out" / "events")
        if process is None:
            return transcript, failure
        set_sources(self._folder, self._setup.root, job.sources)
        fields = {**vars(job), "sources": None, "limits": None, "preload": None}
        write_anew(self._folder / "job.json", json.dumps(fields).encode())
        process.order(b"r")
        reply, limit = self._supervise(process, job, transcript)
        if not process.fork or "ended" in reply:
            self.close()

        transcript.catch_up()
        report = transcript.report
        words = set((self._folder / "out" / "signals").read_bytes().split())
        report.facts.update({w: True for w in ("loaded", "bypassed") if w.encode() in words})
        report.facts["path"] = "fast" if process.fork else self._conditions.why_not_fork or ""
        report.inputs.update(self._warm_inputs)
        if transcript.step[0] == "done":
            return transcript, Cell(Outcome.NOT_RUN)
        if limit is not None:
            return transcript, Cell(Outcome.TIMEOUT, f"took over {limit:.3g} s", seconds=limit)
        return transcript, self._cause_of_death(reply, transcript)

    def _ready_process(self, job: Job) -> tuple[Process | None, Cell]:
        conditions = self._conditions
        while True:
            fork = job.fork and not conditions.why_not_fork
            preload = job.preload if fork and conditions.can_preload else []
            if self._process and self._process.can_serve(fork, preload):
                return self._process, Cell(Outcome.NOT_RUN)
            self.close()
            self._process = Process(
                self._setup, self._folder, fork=fork, preload=preload, seed=job.seed
            )
            deadline = time.monotonic() + _WARM_UP_SECONDS
            while not (reply := self._process.reply(0.1)) and time.monotonic() < deadline:
                if conditions.stopping.is_set():
                    self._discard(is_serving=False)
                    raise Interrupted
            if reply and "ready" in reply:
                self._warm_inputs, self._process.modules = reply["inputs"], set(reply["modules"])
                return self._process, Cell(Outcome.NOT_RUN)
            self._discard(is_serving=False)
            if preload:
                conditions.can_preload = False
            elif fork:
                conditions.why_not_fork = (reply or {}).get("refused", "the warm process failed")
            else:
                return None, Cell(
                    Outcome.NOT_RUN, f"the worker did not start: {self._last_words()}"
                )

    def _supervise(
        self, process: Process, job: Job, transcript: Transcript
    ) -> tuple[dict[str, Any], float | None]:
        """The keeper's word on how the job ended, and the limit that it overran, if any."""
        pid, overran = 0, None
        since, waited = time.monotonic(), 0.0
        pause = min(_POLL_SECONDS, min(job.limits.values(), default=job.limit) / 10)
        while True:
            reply = process.reply(pause)
            if reply and "pid" in reply:
                pid = reply["pid"]
            elif reply:
                return reply, overran
            elif self._conditions.stopping.is_set():
                self.close()
                raise Interrupted
            elif overran is None and transcript.catch_up():
                since, waited = time.monotonic(), _seconds_waiting(pid)
            elif overran is None:
                kind, test = transcript.step
                limit = job.limits.get(test, job.limit) if kind == "start" else job.import_limit
                limit += job.allowance if transcript.is_in_shared_fixture else 0
                waiting = min(_seconds_waiting(pid) - waited, limit * _MOST_WAITING)
                if time.monotonic() - since - waiting > limit:
                    overran = limit
                    transcript.freeze()
                    process.order(b"s")

    def _cause_of_death(self, reply: dict[str, Any], transcript: Transcript) -> Cell:
        status = reply.get("status", reply.get("ended")) or 0
        if reply.get("swarmed"):
            return Cell(Outcome.CRASHED, f"started more than {MAX_PROCESSES} processes")
        if words := transcript.report.facts.pop("last_words", None):
            return Cell(Outcome.CRASHED, f"stopped pytest with {words}")
        if status < 0:
            return Cell(Outcome.CRASHED, f"was killed: {signal.strsignal(-status)}")
        if transcript.step == ("collecting", "") and (words := self._last_words()):
            return Cell(Outcome.ERROR, f"pytest could not start: {words}")
        return Cell(Outcome.CRASHED, f"ended the process with status {status}")

    def _last_words(self) -> str:
        log = self._folder / "out" / "log"
        with open(log, "r+b") as file:
            file.seek(max(0, log.stat().st_size - 2000))
            lines = file.read().decode(errors="replace").strip().splitlines()
            file.truncate(0)
        return " ".join(line.removeprefix("E").strip() for line in lines[-1:])[:200]


def _seconds_waiting(pid: int) -> float:
    """How long the process has been ready to run with no processor free. Linux knows."""
    try:
        with open(f"/proc/{pid}/schedstat", "rb") as file:
            return int(file.read().split()[1]) / 1e9
    except (OSError, IndexError):
        return 0.0
