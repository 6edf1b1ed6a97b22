"""The life of a worker: start pytest, wait at the gate, take on a candidate, run the job."""

from __future__ import annotations

import atexit
import gc
import importlib
import importlib.util
import json
import os
import random
import sys
import sysconfig
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, NoReturn

from pytest_aces.execution.worker import calls, keeper
from pytest_aces.execution.worker.bytecode import SharedBytecode
from pytest_aces.execution.worker.containment import Containment
from pytest_aces.execution.worker.events import Events
from pytest_aces.execution.worker.substitution import Substitution
from pytest_aces.execution.worker.watch import Watch
from pytest_aces.values.record import Recorder


class _ProjectCodeTooEarly(BaseException):
    pass


class Worker:
    """Until the gate no project code has run, so one warm process can serve every candidate."""

    def __init__(self, folder: str, setup: dict[str, Any]) -> None:
        self.folder = folder
        self.setup = SimpleNamespace(**setup)
        self.root = os.path.realpath(self.setup.root)
        self.job = SimpleNamespace()
        self.events = Events()
        self.bytecode = SharedBytecode(self.setup.bytecode)
        self.substitution = Substitution(os.path.join(folder, "boot"), self._before_import)
        self.watch = Watch(self)
        self.config: Any = None
        self.recorder: Recorder | None = None
        #: Whether pytest was configured in the warm process, which then has nothing to undo.
        self.was_configured_warm = False
        self.modules_at_gate: set[str] = set()
        self._channel = keeper.Channel()
        self._state = "warming"
        self._targets = {os.path.realpath(os.path.join(self.root, p)) for p in self.setup.targets}
        self._installed = tuple(
            os.path.realpath(sysconfig.get_path(name)) + os.sep
            for name in ("stdlib", "purelib", "platlib")
        )

    def main(self) -> NoReturn:
        path = filter(None, [os.path.join(self.folder, "boot"), os.environ.get("PYTHONPATH")])
        os.environ["PYTHONPATH"] = os.pathsep.join(path)
        self.watch.install()
        self.substitution.install()
        if not self.setup.fork:
            self.gate()
        # Without sys.path[0], where the user may have a module named like one of pytest's.
        import pytest

        from pytest_aces.execution.worker import internals
        from pytest_aces.execution.worker.session import WorkerSession

        sys.path[:] = self.setup.sys_path
        sys.argv[:] = ["pytest", *self.setup.args]
        internals.intercept_rewriting(self._rewritten)
        status = 3
        try:
            args = [f"--rootdir={self.setup.root}", *self.setup.args]
            status = pytest.main(args, plugins=[WorkerSession(self)])
            atexit._run_exitfuncs()
        except BaseException as error:
            print(f"{type(error).__name__}: {error}", file=sys.__stderr__, flush=True)
        # A thread that a candidate left running must not keep us alive.
        os._exit(int(status))

    def is_project_code(self, real_path: str) -> bool:
        return real_path in self._targets or (
            real_path.startswith(self.root + os.sep) and not real_path.startswith(self._installed)
        )

    def gate(self, importing: str = "") -> None:
        """Return only in a process that has a job, and is contained.

        ``importing`` is a file whose module exists already, though none of its code has run.
        """
        if self._state == "working":
            return
        if self._state == "preloading":
            raise _ProjectCodeTooEarly
        if self.setup.fork:
            self._warm_up()
        may_be_late = self.substitution.is_imported(self._targets - {importing})
        containment = Containment(self.setup, self.folder)
        self.modules_at_gate = set(sys.modules)
        if self.setup.fork:
            # Children would copy every page that a collection touches.
            gc.freeze()
        self._channel.send(ready=True, inputs=sorted(self.watch.inputs), modules=list(sys.modules))
        keeper.serve(self._channel, self.folder, once=not self.setup.fork)

        self._state = "working"
        with open(os.path.join(self.folder, "job.json"), "rb") as file:
            self.job = SimpleNamespace(**json.load(file))
        self.events.open(os.path.join(self.folder, "out", "events"))
        if self.config:
            from pytest_aces.execution.worker import internals

            internals.drop_captured_output(self.config)
        self.substitution.begin(may_be_late=may_be_late)
        # Made-up arguments get none of the leave that the user gave their tests.
        self.watch.begin(containment.enter(strict=self.job.kind == "replay"))
        if self.job.record:
            self.recorder = calls.start_recording(self.job, self.events)
        random.seed(self.job.seed)

    def _warm_up(self) -> None:
        self._state = "preloading"
        try:
            for name in self.setup.preload:
                if name not in sys.modules and self._is_installed(name.partition(".")[0]):
                    importlib.import_module(name)
        except BaseException:
            self._channel.refuse("the project's dependencies cannot be imported ahead of it")
        if keeper.has_threads():
            self._channel.refuse("a plugin or dependency starts threads, so forking is unsafe")

    def _is_installed(self, name: str) -> bool:
        spec = None if name in sys.modules else importlib.util.find_spec(name)
        if name in sys.modules or spec is None:
            return name in sys.modules
        return bool(spec.origin) and not self.is_project_code(os.path.realpath(spec.origin or ""))

    def _before_import(self, path: str, real_path: str) -> Any:
        """Python is about to load this file. Return a way to compile it, or None for the usual."""
        is_ours = self.is_project_code(real_path)
        if is_ours:
            self.gate(real_path)
        self.watch.read(path)
        return self.bytecode.compile if is_ours else None

    def _rewritten(self, path: str, cached: Callable[[], Any]) -> Any:
        """The same for a file whose assertions pytest rewrites. Return its code."""
        from pytest_aces.execution.worker import internals

        real_path = os.path.realpath(path)
        if not self._before_import(path, real_path) and (code := cached()):
            return code
        return self.substitution.code(
            path,
            real_path,
            lambda source, path: self.bytecode.compile(
                source, path, lambda: internals.rewrite(source, path, self.config)
            ),
        )
