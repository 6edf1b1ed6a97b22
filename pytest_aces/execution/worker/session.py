"""The pytest plugin inside a worker: collect the job's tests, run them, and report each cell."""

from __future__ import annotations

import contextlib
import random
import sys
from collections.abc import Callable, Generator, Iterator, Sequence
from pathlib import Path
from types import FunctionType
from typing import Any

import pytest

from pytest_aces.core.node_id import NodeId, match_ids
from pytest_aces.execution.job import Job
from pytest_aces.execution.monitor.monitor import TRIPPED, Monitor, Tripwire
from pytest_aces.execution.monitor.unpatched import os, time
from pytest_aces.execution.report import OVERRULED, UNEQUIPPED
from pytest_aces.execution.selection import Doctest, Outside, Replay, Suite
from pytest_aces.execution.values.record import Recorder
from pytest_aces.execution.worker import clock, internals, options, overhead, recording
from pytest_aces.execution.worker.identity import identity
from pytest_aces.execution.worker.outcomes import MAX_DETAIL, Fold, describe
from pytest_aces.execution.worker.outside_tests import OutsideTests
from pytest_aces.execution.worker.surveying import Surveying
from pytest_aces.execution.worker.swapping import live_functions, swapped


class WorkerSession(OutsideTests):
    _job: Job

    def __init__(self, monitor: Monitor, gate: Callable[[], Job], *, forks_early: bool) -> None:
        super().__init__()
        self._monitor, self._gate = monitor, gate
        self._forks_early = forks_early
        self._temp = os.path.join(monitor.plan.folder, "tmp")
        self.config: pytest.Config | None = None
        self.modules_at_gate: set[str] = set()
        self._pid = 0
        self._started = time.perf_counter()
        self._recorder: Recorder | None = None
        self._surveying: Surveying | None = None
        self._wanted: set[Path] | None = None
        self._unwanted: set[str] = set()
        self._can_leave_out = True
        self._fold: Fold | None = None
        #: The exception behind each report of the running test. A plugin may log them late.
        self._errors: list[tuple[pytest.TestReport, BaseException]] = []
        #: Whether pytest was configured in the warm process, which then has nothing to undo.
        self._was_configured_warm = False

    def begin(self, job: Job, protections: list[str]) -> None:
        """Take on the job, in its own process, before any of the project's code has run."""
        self._job, self._pid, self._started = job, os.getpid(), time.perf_counter()
        self._send("protections", protections)
        if self._monitor.plan.addresses != []:
            # A client that is written in C connects without a word to Python.
            self._send("shared")
        if job.is_open:
            self._monitor.depend("unwatched")
        if self.config:
            internals.drop_captured_output(self.config)
        if job.record:
            self._recorder = recording.start_recording(job.record, self._monitor)
        if job.trace:
            self._surveying = Surveying(self._monitor, self.modules_at_gate)

    def _send(self, *event: object) -> None:
        """Send an event, after what has run so far, which belongs to the step that it may end."""
        if tracer := self._monitor.imports.tracer:
            tracer.flush()
        self._monitor.send(*event)

    def note_failure_to_start(self, error: BaseException) -> None:
        print(f"{type(error).__name__}: {error}", file=sys.__stderr__, flush=True)

    def pytest_plugin_registered(self, plugin: object) -> None:
        # No other hook gives the configuration before plugins are imported and rewritten.
        if isinstance(plugin, pytest.Config):
            self.config = plugin

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> Generator[None]:
        options.neutralise(early_config.known_args_namespace, self._temp)
        internals.set_ini(early_config, "cache_dir", os.path.join(self._temp, "cache"))
        if self._forks_early:
            self._gate()
        return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, object, object]:
        options.neutralise(config.option, self._temp)
        return (yield)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> bool:
        overhead.dismiss_bystanders(session.config)
        self._was_configured_warm = not self._pid
        job = self._gate()
        if isinstance(job.tests, Replay):
            return True
        if not job.explain:
            internals.skip_tracebacks()
        if self._surveying:
            session.config.pluginmanager.register(self._surveying)
        is_forced = not isinstance(job.tests, Suite) or job.tests.is_forced
        if is_forced:
            session.config.option.keyword = ""
        if isinstance(job.tests, Suite) and job.tests.files is not None:
            files = [session.path / name for name in job.tests.files]
            self._wanted = {path for file in files for path in (file, *file.parents)}
            if is_forced:
                session.config.args = [str(file) for file in files if file.is_file()]
        # pytest would stop if it found nothing for an argument that names a test.
        self._can_leave_out = not any("::" in arg for arg in session.config.args)
        if job.only is not None and self._can_leave_out:
            self._unwanted = _holders(job.known) - _holders(job.only)
        session.perform_collect(None if isinstance(job.tests, Suite) else [])
        return True

    def items(self, session: pytest.Session) -> Iterator[pytest.Item]:
        match self._job.tests:
            case Outside(files, home):
                for name in files:
                    yield from self.file_items(session, session.path / home, session.path / name)
            case Doctest(target, docstring):
                path = session.path / target.path
                yield from self.doctest_items(session, path, target.qualname, docstring)

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        return (self._wanted is not None and collection_path not in self._wanted) or None

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makeitem(self, collector: pytest.Collector, name: str) -> list[Any] | None:
        """Skip the unwanted items.

        Building them can cost more than running the few that are wanted.
        """
        return [] if f"{collector.nodeid}::{name}" in self._unwanted else None

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, Any]:
        name = overhead.relative(collector.path, collector.config.rootpath)
        if isinstance(collector, pytest.Directory):
            self._send("collecting", "")
        elif isinstance(collector, pytest.File):
            # pytest does not ask whether to ignore a file that is named on its command line.
            is_unwanted = self._can_leave_out and self.pytest_ignore_collect(collector.path)
            is_skipped = name in self._job.skip and (self._can_leave_out or not self._job.trace)
            if is_unwanted or is_skipped:
                collector.collect = list  # type: ignore[method-assign]
            self._send("collecting", "" if is_unwanted else name)
        report = yield
        if not report.passed:
            fold = self._new_fold(collector.path)
            fold.raised(call.excinfo.value if (call := report.call).excinfo else None)
            fold.add(report)
            if isinstance(collector, pytest.Class):
                name, fold.line = collector.nodeid, _first_line(collector.obj)
            self._report("uncollected", name, fold, 0.0)
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        if isinstance(self._job.tests, Replay):
            self._send("start", "")
            self._send("values", recording.replay(self._job.tests, self._monitor.plan.root))
        else:
            self._run_tests(session)
        self._send("done")
        if self._was_configured_warm:
            os._exit(0)
        return True

    def _run_tests(self, session: pytest.Session) -> None:
        job, items = self._job, session.items
        renamed = match_ids([item.nodeid for item in items], job.known) if job.known else {}
        ids = [renamed.get(item.nodeid, item.nodeid) for item in items]
        places = [
            (test, *_place(item), *(identity(item, self._monitor) if job.identify else ()))
            for test, item in zip(ids, items, strict=True)
        ]
        self._send("tests", places, time.perf_counter() - self._started)
        wanted = set(ids if job.only is None else job.only) - set(job.skip)
        chosen = [pair for pair in zip(ids, items, strict=True) if pair[0] in wanted]
        if (isinstance(job.tests, Outside) or job.variant or job.turns) and not job.explain:
            internals.skip_diffs(session.config, width=MAX_DETAIL // 2 - 10)
        overhead.remember_hooks(session)
        if job.turns:
            self._take_turns(dict(chosen), session)
        else:
            self._run_in_order(chosen, None, stops=job.stop_at_failure)

    def _take_turns(self, items: dict[str, pytest.Item], session: pytest.Session) -> None:
        plan, failed = self._monitor.plan, set[str]()
        cases: dict[str, list[str]] = {test: [test] for test in items}
        for test in (test for test in items if test.endswith("]")):
            cases.setdefault(NodeId.parse(test).function, []).append(test)
        for turn in self._job.turns:
            groups = (cases[name] for name in turn.tests if name in cases)
            spared = failed if turn.spares_failed else set()
            tests = [test for group in groups if spared.isdisjoint(group) for test in group]
            if turn.swap and tests and not live_functions(turn.swap, plan.root):
                # An application may import its modules only as a test sets it up.
                self._run(tests[0], items[tests[0]], session)
                self._send("turn ends")
            plan.variant, stops = turn.variant, bool(turn.swap) and not turn.only_watches
            random.seed(turn.seed)
            with contextlib.ExitStack() as stack:
                if turn.is_later:
                    stack.enter_context(clock.put_forward())
                ok = not turn.swap or stack.enter_context(swapped(turn.swap, plan.root))
                chosen = [(test, items[test]) for test in tests if ok]
                failing = self._run_in_order(chosen, session, stops=stops)
            failed.update(failing)
            self._send("turn ends")
            if stops and failing:
                internals.tear_down(session, up_to=session)
                if self._run(failing[0], items[failing[0]], session) != "passed":
                    break
            self._send("turn counts")
        internals.tear_down(session, up_to=None)

    def _run_in_order(
        self, chosen: list[tuple[str, pytest.Item]], kept: pytest.Session | None, *, stops: bool
    ) -> list[str]:
        """Return the tests that fail. The fixtures of ``kept`` outlast the last of them."""
        failing, following = [], [item for _, item in chosen[1:]]
        for (test, item), after in zip(chosen, [*following, kept], strict=False):
            if self._run(test, item, after) not in ("passed", "skipped"):
                failing.append(test)
                if stops:
                    break
        return failing

    def _run(
        self, test: str, item: pytest.Item, following: pytest.Item | pytest.Session | None
    ) -> str:
        self._send("start", test)
        fold = self._fold = self._new_fold(item.path)
        started = time.perf_counter()
        try:
            item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
        except BaseException as error:
            # Such as KeyboardInterrupt. pytest would stop here, so the rest starts afresh.
            self._leave_if_forked()
            self._send("stopped", describe(error))
            os._exit(1)
        self._leave_if_forked()
        internals.forget_output(item)
        has_failed = any(report.when == "call" for report, _ in self._errors)
        if has_failed and fold.outcome == "passed":
            self._monitor.mark(OVERRULED)
        self._errors.clear()
        if self._recorder:
            self._send("calls", self._recorder.take())
        self._report("cell", test, fold, time.perf_counter() - started, item)
        return fold.outcome

    def _leave_if_forked(self) -> None:
        """End a process that a test forked, which must not carry on with the remaining tests."""
        if os.getpid() != self._pid:
            os._exit(0)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, Any, Any]:
        report = yield
        # Read late: for unittest, another plugin fills in the exception.
        if call.excinfo:
            self._errors.append((report, call.excinfo.value))
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if self._fold and report.outcome != "passed":
            # A subtest's report is made anew, from the last one.
            errors = [e for made, e in self._errors if made.longrepr is report.longrepr]
            error = errors[-1] if errors else None
            if isinstance(error, Tripwire):  # pytest may have kept it from a shared fixture.
                self._monitor.mark(TRIPPED)
            self._fold.raised(error)
            self._fold.add(report)

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, object, object]:
        if fixturedef.scope == "function":
            return (yield)
        started = time.perf_counter()
        self._send("fixture", fixturedef.argname)
        try:
            return (yield)
        finally:
            self._send("fixture ready", time.perf_counter() - started)

    def _new_fold(self, path: Path) -> Fold:
        is_trusted = not isinstance(self._job.tests, Outside)
        return Fold(str(path), trusted=is_trusted, explain=self._job.explain)

    def _report(
        self, kind: str, subject: str, fold: Fold, seconds: float, item: object = None
    ) -> None:
        if fold.explanation:
            self._send("explanation", fold.explanation)
        if fold.is_unequipped:
            self._monitor.mark(UNEQUIPPED)
        if fold.was_refused and not self._monitor.plan.is_open:
            self._send("refused", ("", fold.detail), None)
        fixtures = list(getattr(item, "fixturenames", ()))
        self._send(kind, subject, fold.fields(round(seconds, 5)), fixtures)


def _holders(tests: Sequence[str]) -> set[str]:
    """Return the ids of their functions, and of the classes around those."""
    parts = {NodeId.parse(test)[:2] for test in tests}
    return {"::".join((p, *names[: n + 1])) for p, names in parts for n in range(len(names))}


def _first_line(cls: type) -> int:
    """Return the first line of its methods. A class does not know its own before Python 3.13."""
    methods = (member for member in vars(cls).values() if isinstance(member, FunctionType))
    return min((method.__code__.co_firstlineno for method in methods), default=0)


def _place(item: pytest.Item) -> tuple[str, int, bool]:
    is_marked = item.get_closest_marker("aces_generated") is not None
    return overhead.relative(item.path, item.config.rootpath), overhead.locate(item), is_marked
