"""Run jobs one at a time and watch the clock. A hang or a crash costs one cell."""

from __future__ import annotations

import dataclasses
import os
import signal
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from pytest_aces.core.errors import AcesError
from pytest_aces.core.matrix import Cell, Outcome
from pytest_aces.core.overlay import Overlay
from pytest_aces.core.wording import shortened
from pytest_aces.execution.job import Job, Limits, Setup
from pytest_aces.execution.monitor.unpatched import time
from pytest_aces.execution.project_files import ProjectFiles
from pytest_aces.execution.report import EVERYTHING, Report
from pytest_aces.execution.secrets import Secrets
from pytest_aces.execution.selection import Replay
from pytest_aces.execution.supervisor.copy import Copy
from pytest_aces.execution.supervisor.process import Kind, Process
from pytest_aces.execution.supervisor.transcript import Transcript
from pytest_aces.execution.worker import keeper
from pytest_aces.execution.worker.outcomes import MAX_DETAIL

_POLL_SECONDS = 0.03
#: Time spent waiting for a processor is not held against a test, up to this many limits.
_MOST_WAITING = 10
#: For pytest and its plugins to load, before any of the project's code.
_WARM_UP_SECONDS = 300
#: After this many timeouts in one job, its other tests get only a short time:
FULL_TIMEOUTS = 2
#: this many times what the slowest that ended took, and at least this long or this share.
_SLOWDOWN, _LEAST_SECONDS, _LEAST_SHARE = 20, 0.05, 0.02
#: A test that has reached a tripwire has told us all, and gets this share of its limit to end.
_SHARE_AFTER_TRIPWIRE = 0.05

_CUT_SHORT = Cell(
    Outcome.NOT_RUN,
    f"was stopped early, on a candidate that had used up the time limit on {FULL_TIMEOUTS} tests",
)


class Interrupted(Exception):
    """The run was called off."""


@dataclass
class Machine:
    """What the slots of one machine have in common."""

    files: ProjectFiles
    #: The secrets that are known before any test has run, and their stand-ins.
    secrets: frozenset[str]
    stopping: threading.Event = field(default_factory=threading.Event)
    can_preload: bool = True
    forks_early: bool = False
    why_not_fork: str | None = None if sys.platform == "linux" else "forking is safe only on Linux"

    def check_stopping(self) -> None:
        if self.stopping.is_set():
            raise Interrupted


class Slot:
    def __init__(self, setup: Setup, folder: Path, number: int, machine: Machine) -> None:
        self._setup, self._machine = setup, machine
        self._folder, self._number = folder, number
        self._processes: dict[Kind, Process] = {}
        self._copies: dict[Kind, Copy] = {}
        self._read_early: dict[frozenset[str], Secrets] = {}

    def run(self, job: Job, on_cells: Callable[[int], None]) -> Report:
        """Start as many processes as it takes, each without the tests that ended an earlier one."""
        report, timeouts = None, 0
        while True:
            transcript, ending = self._attempt(job, on_cells)
            if report is None:
                report = transcript.report
            else:
                report.extend(transcript.report)
            subject = transcript.subject
            if ending is None or job.turns or isinstance(job.tests, Replay):
                return report
            if not transcript.is_testing:
                if not transcript.has_collected:
                    report.uncollected[EVERYTHING if subject in job.skip else subject] = ending
                if transcript.has_collected or EVERYTHING in report.uncollected:
                    return report
            elif ending.outcome is Outcome.TIMEOUT and job.exact and subject not in report.cells:
                timeouts += 1
                report.cells[subject] = ending if timeouts <= FULL_TIMEOUTS else _CUT_SHORT
            else:
                report.cells.setdefault(subject, ending)

            if job.stop_at_failure:
                return report
            wanted = report.tests.keys() if job.only is None else report.tests.keys() & job.only
            if transcript.has_collected and not wanted - report.cells.keys() - set(job.skip):
                return report
            skip = [*job.skip, subject, *(() if job.exact else transcript.report.cells)]
            job = dataclasses.replace(job, skip=skip, known=job.known or list(report.tests))
            if timeouts == FULL_TIMEOUTS and ending.outcome is Outcome.TIMEOUT:
                job = dataclasses.replace(job, limits=_shortened(job, report))

    def close(self) -> None:
        while self._processes:
            self._processes.popitem()[1].close(is_serving=True)

    def _attempt(self, job: Job, on_cells: Callable[[int], None]) -> tuple[Transcript, Cell | None]:
        """Return what one process reported, and the cell for the step that it did not finish, if
        any.
        """
        machine = self._machine
        job, kind = self._ready(job, starts_late=False)
        if job.in_copy and _disturbs(job.overlay, self._processes[kind].inputs, self._setup.root):
            job, kind = self._ready(job, starts_late=True)
        process = self._processes[kind]
        if job.in_copy:
            self._copy(kind).hold(job.overlay, (p for what, p in job.grants if what == "copy"))
        process.begin(job)
        transcript = Transcript(process.events, self._secrets(process), machine.files.secrets_of)
        reply, limit = self._supervise(process, job, transcript, on_cells)
        report = transcript.report
        report.warm_inputs, report.conditions.in_copy = process.inputs, job.in_copy
        report.conditions.grants = job.grants
        if job.fresh:
            why = "your tests need more than a contained worker has" if job.is_open else None
            report.conditions.why_fresh = machine.why_not_fork or why or "it was asked for"
        if "ended" in reply:
            self._processes.pop(kind).close(is_serving=False)
        if transcript.is_done or _must_move(job, transcript):
            return transcript, None
        if limit is not None:
            return transcript, Cell(Outcome.TIMEOUT, f"took over {limit:.3g} s", seconds=limit)
        if not transcript.has_begun:
            raise self._no_worker(process)
        return transcript, _cause_of_death(reply, transcript, process)

    def _secrets(self, process: Process) -> Secrets:
        """Return those that a job has from the start, with what the warm process has read."""
        if (read := process.inputs) not in self._read_early:
            names = (name.removeprefix("file:") for name in read if name.startswith("file:"))
            found = (value for name in names for value in self._machine.files.secrets_of(name))
            self._read_early[read] = Secrets([*self._machine.secrets, *found])
        return self._read_early[read].copy()

    def _no_worker(self, process: Process) -> AcesError:
        words = shortened(self._secrets(process).mask(process.last_words()), MAX_DETAIL)
        why = words or "it gave no reason"
        return AcesError(f"Nothing was judged, because no worker process could be started: {why}")

    def _home(self, kind: Kind) -> Path:
        return self._folder / f"{self._number}-{''.join(str(int(flag)) for flag in kind)}"

    def _copy(self, kind: Kind) -> Copy:
        if kind not in self._copies:
            machine, folder = self._machine, self._home(kind) / "copy"
            self._copies[kind] = Copy(machine.files, folder, machine.check_stopping)
        return self._copies[kind]

    def _ready(self, job: Job, *, starts_late: bool) -> tuple[Job, Kind]:
        """Have a process for it. Go without preloading, and then without forking, where needed."""
        machine = self._machine
        while True:
            job = dataclasses.replace(job, fresh=job.fresh or bool(machine.why_not_fork))
            kind = Kind(job.fresh, job.in_copy, starts_late or job.fresh, machine.forks_early)
            # Before pytest has started, its plugins must not be loaded.
            preload = job.preload if machine.can_preload and not kind.starts_late else ()
            if (process := self._processes.get(kind)) and process.preload.issuperset(preload):
                return job, kind
            if kind.in_copy and not kind.starts_late:
                self._copy(kind).hold(Overlay())
            if process:
                process.load(preload)
            else:
                root = self._copy(kind).root if job.in_copy else os.path.realpath(self._setup.root)
                process = Process(self._setup, self._home(kind), Path(root), kind, preload)
                self._processes[kind] = process
            deadline = time.monotonic() + _WARM_UP_SECONDS
            while not (reply := process.reply(0.1)) and time.monotonic() < deadline:
                if machine.stopping.is_set():
                    self._processes.pop(kind).close(is_serving=False)
                    raise Interrupted
            if reply and "inputs" in reply:
                process.inputs = frozenset(reply["inputs"])
                return job, kind
            self._processes.pop(kind).close(is_serving=False)
            if (reply or {}).get("has_threads") and not kind.forks_early:
                machine.forks_early = True
            elif preload:
                machine.can_preload = False
            elif not job.fresh:
                machine.why_not_fork = (reply or {}).get("refused", "the warm process failed")
            else:
                raise self._no_worker(process)

    def _supervise(
        self, process: Process, job: Job, transcript: Transcript, on_cells: Callable[[int], None]
    ) -> tuple[dict[str, Any], float | None]:
        """Return the keeper's word on how the job ended, and the limit that it overran, if any."""
        assert job.limits
        pid = steps = cells = 0
        overran, is_stopped = None, False
        since, waited = time.monotonic(), 0.0
        pause = min(_POLL_SECONDS, min(job.limits.by_test.values(), default=job.limits.test) / 10)
        while True:
            reply = process.reply(pause)
            if reply and "pid" in reply:
                pid = reply["pid"]
                continue
            transcript.catch_up()
            on_cells(len(transcript.report.cells) - cells)
            cells = len(transcript.report.cells)
            if reply:
                return reply, overran
            if self._machine.stopping.is_set():
                self.close()
                raise Interrupted
            if is_stopped:
                continue
            if transcript.steps != steps:
                steps, since, waited = transcript.steps, time.monotonic(), _seconds_waiting(pid)
            limit = _limit(job.limits, transcript)
            waiting = min(_seconds_waiting(pid) - waited, limit * _MOST_WAITING)
            overran = limit if time.monotonic() - since - waiting > limit else None
            if is_stopped := overran is not None or _must_move(job, transcript):
                transcript.freeze()
                process.order(keeper.STOP)


def _disturbs(overlay: Overlay, inputs: frozenset[str], root: str) -> bool:
    """Tell whether it changes something that pytest looked at while it started, such as its
    settings.
    """
    for name, data in overlay.files.items():
        path, touched = PurePosixPath(name), {f"file:{name}"}
        for new in (p for p in (path, *path.parents) if not os.path.lexists(Path(root, p))):
            module = new.parent if new.name == "__init__.py" else new
            touched |= {f"exists:{new}", f"folder:{new.parent}"}
            touched.add(f"module:{module.parent}/{module.stem}")
        # That pytest found a file leaves no trace until it opens it.
        if data is None or not touched.isdisjoint(inputs):
            return True
    return False


def _must_move(job: Job, transcript: Transcript) -> bool:
    """Tell whether the engine will run all of it again, so that going on would be a waste."""
    if transcript.report.seen(EVERYTHING).wants and job.may_ask:
        return True
    if job.in_copy or not transcript.has_escaped:
        return False
    return job.exact or transcript.report.seen(EVERYTHING).escaped


def _limit(limits: Limits, transcript: Transcript) -> float:
    if not transcript.has_begun:
        return _WARM_UP_SECONDS
    if not transcript.is_testing:
        return limits.start
    limit = limits.of(transcript.subject) + limits.fixture * bool(transcript.fixtures)
    has_tripped = transcript.report.seen(transcript.subject).tripped
    return limit * _SHARE_AFTER_TRIPWIRE if has_tripped else limit


def _shortened(job: Job, report: Report) -> Limits:
    """Return shorter limits, so that a candidate which hangs on most tests costs little."""
    assert job.limits
    ended = {t: c.seconds for t, c in report.cells.items() if c.outcome is not Outcome.TIMEOUT}
    least = max(_LEAST_SECONDS, _SLOWDOWN * max(ended.values(), default=0))
    limits = {test: job.limits.of(test) for test in report.tests}
    short = {t: min(s, max(least, s * _LEAST_SHARE)) for t, s in limits.items() if t not in ended}
    return dataclasses.replace(job.limits, by_test=limits | short)


def _cause_of_death(reply: dict[str, Any], transcript: Transcript, process: Process) -> Cell:
    status = reply.get("status", reply.get("ended")) or 0
    if reply.get("swarmed"):
        return Cell(Outcome.CRASHED, f"started more than {keeper.MAX_PROCESSES} processes")
    if transcript.last_words:
        return Cell(Outcome.CRASHED, f"stopped pytest with {transcript.last_words}")
    if status < 0:
        return Cell(Outcome.CRASHED, f"was killed: {signal.strsignal(-status)}")
    if transcript.subject == EVERYTHING and (words := process.last_words()):
        transcript.note_failure_to_start(words)
        words = shortened(transcript.secrets.mask(words), MAX_DETAIL)
        return Cell(Outcome.ERROR, f"pytest could not start: {words}")
    return Cell(Outcome.CRASHED, f"ended the process with status {status}")


def _seconds_waiting(pid: int) -> float:
    """Return how long the process has been ready to run with no processor free. Linux knows."""
    try:
        with open(f"/proc/{pid}/schedstat", "rb") as file:
            return int(file.read().split()[1]) / 1e9
    except (OSError, IndexError):
        return 0.0
