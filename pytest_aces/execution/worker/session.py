"""The pytest plugin inside a worker: collect the job's tests, run them, and report each cell."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Generator, Iterable, Iterator
from functools import partial
from pathlib import Path
from types import FunctionType
from typing import TYPE_CHECKING, Any

import pytest

from pytest_aces.execution.worker import bare, calls, internals, options, thrift
from pytest_aces.execution.worker.cells import MAX_DETAIL, Fold, describe
from pytest_aces.execution.worker.guests import Guests, PoolModule
from pytest_aces.execution.worker.light import Followers, LightTest, Test, as_item

if TYPE_CHECKING:
    from pytest_aces.execution.worker.main import Worker

# Bound now, since tests freeze time.
_clock, _read = time.perf_counter, os.read


class WorkerSession(Guests):
    def __init__(self, worker: Worker) -> None:
        super().__init__()
        self._worker = worker
        self._send = worker.events.send
        self._fold: Fold | None = None
        self._signals = -1
        self._wanted: set[Path] | None = None
        self._started = _clock()
        self._fixture_seconds = 0.0
        self._followers = Followers()
        self._bare: set[Test] = set()
        self._stretch = bare.Stretch(as_item)
        self._was_set_up = self._is_all_bare = False

    def pytest_plugin_registered(self, plugin: object) -> None:
        # No other hook gives the configuration before plugins are imported and rewritten.
        if isinstance(plugin, pytest.Config):
            self._worker.config = plugin

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> Generator[None]:
        temp = os.path.join(self._worker.folder, "tmp")
        options.neutralise(early_config.known_args_namespace, temp)
        internals.set_ini(early_config, "cache_dir", os.path.join(temp, "cache"))
        return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, object, object]:
        options.neutralise(config.option, os.path.join(self._worker.folder, "tmp"))
        return (yield)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> bool:
        worker = self._worker
        startup = _clock() - self._started
        thrift.dismiss_bystanders(session.config)
        worker.was_configured_warm = not vars(worker.job)
        worker.gate()
        self._started = _clock() - startup
        self._signals = os.open(os.path.join(worker.folder, "out", "signals"), os.O_RDONLY)
        job = worker.job
        if job.kind == "replay":
            return True
        if not job.explain:
            internals.skip_tracebacks()
        if job.kind == "suite" and job.files is not None:
            files = [session.path / name for name in job.files]
            self._wanted = {path for file in files for path in (file, *file.parents)}
        session.perform_collect(None if job.kind == "suite" else [])
        return True

    def items(self, session: pytest.Session) -> Iterator[pytest.Item]:
        job, root = self._worker.job, session.path
        for name in job.files or ():
            if job.kind == "pool":
                yield from self.pool_items(session, root / job.home, root / name)
            elif job.kind == "doctest":
                qualname = job.target.partition("::")[2]
                yield from self.doctest_items(session, root / name, qualname, job.docstring)

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        return (self._wanted is not None and collection_path not in self._wanted) or None

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, Any]:
        name = thrift.relative(collector.path, collector.config.rootpath)
        if isinstance(collector, pytest.Directory):
            self._worker.watch.read(str(collector.path / "conftest.py"))
        elif isinstance(collector, pytest.File):
            if name in self._worker.job.skip:
                # Importing it hung or crashed an earlier attempt.
                collector.collect = list  # type: ignore[method-assign]
            elif type(collector) is PoolModule and self._takes_shortcuts():
                vars(collector)["collect"] = partial(self._followers.collect, collector)
            self._send("collecting", name)
        self._worker.watch.refused = None
        report = yield
        if not report.passed:
            fold = self._new_fold(collector.path)
            fold.raised(call.excinfo.value if (call := report.call).excinfo else None)
            fold.add(report)
            if isinstance(collector, pytest.Class):
                name, fold.line = collector.nodeid, _first_line(collector.obj)
            self._send("uncollected", name, *self._finish(fold, 0.0))
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        if self._worker.job.kind == "replay":
            self._send("start", "")
            self._send("facts", {"values": calls.replay(self._worker.job)})
        else:
            self._run_job(session)
        self._send("done")
        if self._worker.was_configured_warm:
            os._exit(0)
        return True

    def _run_job(self, session: pytest.Session) -> None:
        job = self._worker.job
        collected = list(self._followers.among(session.items))
        self._send("tests", [_describe(test, session.path) for test in collected])
        self._send("facts", {"startup": _clock() - self._started, **self._take_signals()})
        only, skip = None if job.only is None else set(job.only), set(job.skip)
        tests = [
            t for t in collected if t.nodeid not in skip and (only is None or t.nodeid in only)
        ]
        if job.kind == "pool" and not job.explain:
            internals.skip_diffs(session.config, width=MAX_DETAIL // 2 - 10)
        if self._takes_shortcuts():
            self._bare = bare.find_bare(session.config, tests)
        self._is_all_bare = len(self._bare) == len(tests)
        thrift.remember_hooks(session)
        if job.trace:
            self._send("facts", self._imported())
        if job.trace and tests:
            self._run_traced(tests)
        else:
            self._run_all(tests)

    def _takes_shortcuts(self) -> bool:
        return self._worker.setup.fork and not self._worker.job.explain

    def _run_traced(self, tests: list[Test]) -> None:
        from pytest_aces.execution.worker.tracing import Tracer

        tracer = Tracer(Path(self._worker.setup.root), self._worker.job.trace)

        def traced() -> Iterator[Test]:
            for test in tests:
                tracer.switch_to(test.nodeid)
                yield test

        self._run_all(tests, traced())
        self._send("collecting", "")
        self._send("lines", tracer.finish())
        self._send("facts", {"fixtures": self._fixture_seconds})

    def _run_all(self, tests: list[Test], turns: Iterable[Test] = ()) -> None:
        if tests:
            self._send("start", tests[0].nodeid)
        for test, following in zip(turns or tests, [*tests[1:], None], strict=False):
            self._worker.watch.refused = None
            fold = self._fold = self._new_fold(test.path)
            started = _clock()
            try:
                self._run_one(test, following, fold)
            except BaseException as error:
                # Such as KeyboardInterrupt. pytest would stop here, so the rest starts afresh.
                self._worker.events.leave_if_forked()
                self._send("facts", {"last_words": describe(error)})
                os._exit(1)
            self._worker.events.leave_if_forked()
            self._was_set_up = fold.outcome in ("passed", "failed")
            cell, extras = self._finish(fold, _clock() - started)
            if self._worker.recorder:
                extras["calls"] = self._worker.recorder.take()
            self._send("cell", test.nodeid, cell, extras, following and following.nodeid)

    def _run_one(self, test: Test, following: Test | None, fold: Fold) -> None:
        # Unless the test before got as far as its call, the package may not have been set up.
        if self._is_all_bare or (self._was_set_up and test in self._bare):
            error = self._stretch.run(test, None if self._is_all_bare else following)
            if error is not None:
                fold.fail(error)
            if following is None:
                self._stretch.end()
            return
        self._stretch.end()
        item = as_item(test)
        item.config.hook.pytest_runtest_protocol(
            item=item, nextitem=following and as_item(following)
        )
        internals.forget_output(item)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> None:
        self._call = call

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if self._fold and report.outcome != "passed":
            # Read late: for unittest, another plugin fills in the exception.
            self._fold.raised(self._call.excinfo.value if self._call.excinfo else None)
            self._fold.add(report)

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, object, object]:
        if fixturedef.scope == "function":
            return (yield)
        started = _clock()
        self._send("fixture", True)
        try:
            return (yield)
        finally:
            self._send("fixture", False)
            self._fixture_seconds += _clock() - started

    def _new_fold(self, path: Path) -> Fold:
        job = self._worker.job
        return Fold(str(path), trusted=job.kind != "pool", explain=job.explain)

    def _finish(self, fold: Fold, seconds: float) -> tuple[list[object], dict[str, Any]]:
        extras: dict[str, Any] = self._take_signals()
        if fold.explanation:
            extras["explanation"] = fold.explanation
        is_refused = fold.was_refused and self._worker.setup.contain
        if fold.outcome != "passed" and (self._worker.watch.refused or is_refused):
            extras["blocked"] = self._worker.watch.refused or ("", "")
        return fold.cell(round(seconds, 5)), extras

    def _take_signals(self) -> dict[str, bool]:
        words = b""
        while chunk := _read(self._signals, 65536):
            words += chunk
        return dict.fromkeys(words.decode(errors="replace").splitlines(), True)

    def _imported(self) -> dict[str, object]:
        """What collection imported. A warm process can have the installed modules ready."""
        worker = self._worker
        before_putenv = worker.watch.modules_before_putenv
        names, own = [], []
        for name, module in list(sys.modules.items()):
            spec = object.__getattribute__(module, "__dict__").get("__spec__") if module else None
            is_in_time = before_putenv is None or name in before_putenv
            if name in worker.modules_at_gate or not (spec and spec.has_location):
                continue
            if worker.is_project_code(path := os.path.realpath(spec.origin)):
                own.append(thrift.relative(Path(path), Path(worker.root)))
            elif is_in_time and spec.name == name:
                names.append(name)
        return {
            "modules": names,
            "project_files": own,
            "sets_environment": before_putenv is not None,
        }


def _first_line(cls: type) -> int:
    """Of its methods. A class does not know its own before Python 3.13."""
    methods = (member for member in vars(cls).values() if isinstance(member, FunctionType))
    return min((method.__code__.co_firstlineno for method in methods), default=0)


def _describe(test: Test, root: Path) -> list[object]:
    path = thrift.relative(test.path, root)
    if isinstance(test, LightTest):
        return [test.nodeid, path, test.obj.__code__.co_firstlineno, False]
    marked = test.get_closest_marker("aces_generated") is not None
    return [test.nodeid, path, thrift.locate(test), marked]
