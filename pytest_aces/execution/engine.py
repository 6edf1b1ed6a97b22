"""The questions that can be asked. All go through the same cache, workers and containment."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from pytest_aces.core.matrix import Outcome
from pytest_aces.core.overlay import Overlay
from pytest_aces.core.progress import Progress
from pytest_aces.core.settings import Settings
from pytest_aces.core.storage.files import read_entry
from pytest_aces.core.target import Target
from pytest_aces.core.wording import count
from pytest_aces.execution.cache import Cache
from pytest_aces.execution.inputs import Inputs
from pytest_aces.execution.invocation import Invocation
from pytest_aces.execution.job import Job, Setup
from pytest_aces.execution.monitor.unpatched import time
from pytest_aces.execution.pace import Pace
from pytest_aces.execution.placement import Placement
from pytest_aces.execution.project_files import ProjectFiles
from pytest_aces.execution.report import Conditions, Report
from pytest_aces.execution.selection import Replay, Selection, Suite, Turn
from pytest_aces.execution.supervisor.local import LocalWorkers, Workers, processor_count
from pytest_aces.execution.values.describe import ValueData

T = TypeVar("T")
R = TypeVar("R")

#: After this many processes in a row have finished no turn, the other turns are left.
_MOST_FALSE_STARTS = 5
#: Appended to the target's file. A process without the monitor has no recorder.
_RECORDING_LINE = (
    b'\nif hasattr(__import__("sys"), "aces_monitor"): '
    b'__import__("sys").aces_monitor.record(globals())\n'
)


class Engine:
    """A context manager. Any thread may run jobs."""

    def __init__(
        self,
        invocation: Invocation,
        settings: Settings,
        progress: Progress | None = None,
        landmarks: Sequence[str] = (),
    ) -> None:
        """``landmarks`` are files by which a cluster's worker can tell the project."""
        self.root, self.plain, self.retried = invocation.root, invocation.plain, invocation.retried
        self.is_partial, self.scouted = invocation.is_partial, invocation.scouted
        self.pace = Pace(settings.timeout, invocation.plain)
        #: Why every job takes the reference path, once that has been decided.
        self.why_fresh = None if settings.fork else "fork = false"
        #: The only files whose functions are noted. Compiling look-ups into all others is slow.
        self.traced: Sequence[str] | None = None
        #: Files of tests that are collected whatever the user selects, by any job that names them.
        self.forced: frozenset[str] = frozenset()
        self._settings, self._progress = settings, progress or Progress()
        self._landmarks = list(landmarks)
        self._setup = Setup(
            root=str(invocation.root),
            cwd=str(invocation.cwd),
            args=invocation.args,
            sys_path=invocation.sys_path,
            environ=invocation.environ,
            hash_seed=invocation.environ.get("PYTHONHASHSEED"),
            memory=settings.memory,
            contain=settings.contain,
            allow_write=settings.allow_write,
            allow_network=settings.allow_network,
            allow_env=settings.allow_env,
        )
        self._lock = threading.Lock()
        self._executed: set[str] = set()
        # In a list, so that the engines from ``on`` add to it.
        self._tests_run = [0]
        self._files, self._started = ProjectFiles(invocation.root), invocation.started
        self.placement = Placement(lambda job: self._workers.run(job, self._count))
        #: What lies beneath the overlay of every job.
        self._ground = Overlay()

    def __enter__(self) -> Engine:
        settings = self._settings
        outputs = [self.root / path for path in (*settings.outputs, settings.baseline) if path]
        with contextlib.ExitStack() as exits:
            inputs = Inputs(self._setup, self._files, outputs, self._started)
            self.cache = Cache(self.root, inputs, is_kept=settings.cache)
            exits.callback(self.cache.close)
            self._workers = exits.enter_context(contextlib.closing(self._start_workers()))
            exits.enter_context(self._progress.showing())
            self._exits = exits.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._exits.close()

    def on(self, overlay: Overlay) -> Engine:
        """Return the same workers and cache, for a project that has this overlay applied."""
        other = copy.copy(self)
        other._ground, other.plain, other.retried = overlay, {}, ()
        return other

    def cells(
        self, chosen: Selection, *, real: bool = False, seed: int = 0, fresh: bool = False
    ) -> Report:
        """Run the tests.

        ``real`` says that all the code and tests are the base's or the working tree's. It is no
        part of a selection, so that one made from this cannot take it over by mistake. ``seed``
        tells repeats apart, and only a ``fresh`` interpreter orders its sets by that too.
        """
        return self.run(Job.of(chosen, seed=seed, fresh=fresh), real=real)

    def first_cells(self, chosen: Selection) -> Report:
        """Run tests of which nothing is known yet, with ample time, and learn what they take."""
        report = self.run(Job.of(chosen, limits=self.pace.patient()))
        self.pace.learn(report)
        return report

    def collect(self, chosen: Selection, *, real: bool = False, fresh: bool = False) -> Report:
        """Find the tests and what each is made of, without running any."""
        return self.run(Job.of(chosen, only=[], identify=True, fresh=fresh), real=real)

    def reach(
        self,
        chosen: Selection,
        *,
        real: bool = False,
        statements_of: Sequence[str] = (),
        variant: str = "",
    ) -> Report:
        """Run the tests, and note the functions that each runs, and the statements of these."""
        job = Job.of(chosen, trace=True, identify=True, statements_of=statements_of)
        return self.run(dataclasses.replace(job, variant=variant), real=real)

    def on_wrong_code(
        self,
        chosen: Selection,
        *,
        variant: str = "",
        seed: int = 0,
        stop_at_failure: bool = False,
        seconds: Mapping[str, float] | None = None,
    ) -> Report:
        """Run the tests on code that may well hang. ``seconds`` is what they take on good code."""
        seconds = seconds or {test: self.pace.seconds.get(test, 0.0) for test in chosen.only or ()}
        job = Job.of(chosen, variant=variant, seed=seed, stop_at_failure=stop_at_failure)
        return self.run(dataclasses.replace(job, exact=False, limits=self.pace.hurried(seconds)))

    def in_turns(
        self, chosen: Selection, turns: Sequence[Turn], *, real: bool = False, hash_seed: int = 0
    ) -> list[Report]:
        """Return a report for each turn, which is empty if it hung, crashed or spoilt a test.

        With a ``hash_seed`` they run in a fresh interpreter, which orders its sets by that.
        """
        seconds = {test: self.pace.seconds.get(test, 0.0) for test in chosen.only or ()}
        limits = None if real else self.pace.hurried(seconds)
        reports: dict[int, Report] = {}
        rest, false_starts = dict(enumerate(turns)), 0
        while rest and false_starts < _MOST_FALSE_STARTS:
            job = Job.of(chosen, turns=list(rest.values()), exact=False, limits=limits)
            job = dataclasses.replace(job, seed=hash_seed, fresh=bool(hash_seed))
            report = self.run(job, real=real)
            reports.update(zip(rest, report.turns, strict=False))
            left = list(rest.items())[len(report.turns) :]
            rest, false_starts = dict(left[1:]), 0 if report.turns else false_starts + 1
            outcomes = {cell.outcome for cell in report.cells.values()}
            if left and (swap := left[0][1].swap) and Outcome.TIMEOUT not in outcomes:
                # What that function does outlasts a test, and so would its other bodies' doings.
                rest = {n: t for n, t in rest.items() if not (t.swap and t.swap.is_rival_of(swap))}
        return [reports.get(number) or Report() for number in range(len(turns))]

    def failures(self, chosen: Selection) -> Report:
        """Run the tests, and keep pytest's whole account of each failure."""
        return self.run(Job.of(chosen, explain=True))

    def calls(self, chosen: Selection, target: Target, data: bytes, *, seed: int = 0) -> Report:
        """Run the tests, and note the calls of the target. ``data`` is the target's file."""
        chosen = chosen.on(Overlay({target.path: data + _RECORDING_LINE}))
        return self.run(Job.of(chosen, record=target, exact=False, seed=seed))

    def values(self, order: Replay, overlay: Overlay) -> dict[str, ValueData | None]:
        """Call the target on each input, with no test around it."""
        # A loop in C outlasts the budget, and is stopped from outside.
        limits = dataclasses.replace(self.pace.usual(), test=1 + 2 * order.seconds)
        report = self.run(Job(order, overlay, limits=limits))
        return dict(zip(order.inputs, report.values, strict=False))

    def run(self, job: Job, *, real: bool = False) -> Report:
        """Return the job's report, from the cache if nothing that it depended on has changed."""
        key = self.key(job, real=real)
        if (report := self.cache.get(key)) is None:
            started = time.time_ns()
            report = self.execute(job, real=real)
            names = {name for names in report.inputs.values() for name in names}
            names.update(f"function:{f}" for s in report.observations.values() for f in s.functions)
            stamps = self.cache.stamp(names, started), self.cache.stamp_once(report.warm_inputs)
            report.inputs, report.warm_inputs = {}, frozenset()
            self.cache.put(key, report, stamps)
            self._executed.add(key)
        report.is_new = key in self._executed
        return report

    def execute(self, job: Job, *, real: bool = False) -> Report:
        """Run it now: with the overlay put in at import where that is enough, or else in a copy."""
        job = self._grounded(job)
        job = dataclasses.replace(
            job,
            fresh=job.fresh or bool(self.why_fresh),
            in_copy=job.in_copy or not self._only_replaces_python(job),
            limits=job.limits or self.pace.usual(),
            preload=self.pace.preload,
        )
        return self.placement.run(job, is_real=self.is_real(real))

    def is_real(self, claimed: bool) -> bool:
        """Tell whether a job that is said to be real is. Nothing that lies on a patch is."""
        return claimed and not self._ground.files

    def key(self, job: Job, *, real: bool = False) -> str:
        is_fresh, timeout = bool(self.why_fresh), self._settings.timeout
        return ascii((self._grounded(job), self.is_real(real), is_fresh, timeout))

    def map(self, function: Callable[[T], R], items: Iterable[T]) -> list[R]:
        """Call the function on each item, with enough threads to keep the workers busy."""
        pool = ThreadPoolExecutor(self._workers.size + 1)
        try:
            return list(pool.map(function, items))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    @property
    def workers(self) -> int:
        return self._workers.size

    def stage(self, text: str) -> None:
        """Say what the jobs from now on are for. Work on an overlay is part of a larger stage."""
        if not self._ground.files:
            self._tests_run[0] = 0
            self._progress.stage(f"aces: {text}")

    def path(self, conditions: Conditions) -> str:
        """Return ``fast``, or ``reference`` and why."""
        why = self.why_fresh or conditions.why_fresh
        return f"reference, since {why}" if why else "fast"

    def _count(self, tests: int) -> None:
        if tests:
            with self._lock:
                self._tests_run[0] += tests
                if self._progress.has_stage:
                    self._progress.update(f"{count(self._tests_run[0], 'test')} run")

    def _grounded(self, job: Job) -> Job:
        """Put the ground beneath the overlay. A file that ends up as it is on disk drops out."""
        ground, files = self._ground, job.overlay.files
        if job.trace:
            job = dataclasses.replace(job, traced=self.traced)
        if isinstance(job.tests, Suite) and not self.forced.isdisjoint(job.tests.files or ()):
            job = dataclasses.replace(job, tests=Suite(job.tests.files, is_forced=True))
        if not ground.files:
            return job
        back = {p for p in files.keys() & ground.files if files[p] == read_entry(self.root / p)}
        return dataclasses.replace(
            job, overlay=(ground | job.overlay).only(lambda p: p not in back)
        )

    def _only_replaces_python(self, job: Job) -> bool:
        return not job.overlay.modes and all(
            data is not None and name.endswith(".py") and Path(self.root, name).is_file()
            for name, data in job.overlay.files.items()
        )

    def _start_workers(self) -> Workers:
        if address := self._settings.scheduler:
            from pytest_aces.execution.supervisor.cluster import ClusterWorkers

            return ClusterWorkers(self._setup, address, self._landmarks)
        return LocalWorkers(self._setup, self._settings.workers or processor_count(), self._files)
