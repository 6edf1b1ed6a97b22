"""The life of a worker: start pytest, wait at the gate, take on an overlay, run the job."""

from __future__ import annotations

import atexit
import gc
import importlib
import importlib.util
import pickle
import random
import subprocess
import sys
from typing import NoReturn

import pytest

from pytest_aces.execution.job import Assignment, Job
from pytest_aces.execution.monitor import tracing  # noqa: F401 (loaded before the project is)
from pytest_aces.execution.monitor.monitor import Monitor
from pytest_aces.execution.monitor.plan import first_plan
from pytest_aces.execution.monitor.unpatched import os, read_bytes, write_bytes
from pytest_aces.execution.selection import Suite
from pytest_aces.execution.worker import internals, keeper
from pytest_aces.execution.worker.containment import contain
from pytest_aces.execution.worker.session import WorkerSession


class _ProjectCodeTooEarly(BaseException):
    pass


class Worker:
    """Until the gate no project code has run, so one warm process can serve every overlay."""

    def __init__(self, folder: str, *, is_warm: bool) -> None:
        self._folder = folder
        self._assignment: Assignment = pickle.loads(read_bytes(os.path.join(folder, "setup")))
        self._setup = self._assignment.setup
        self._plan = first_plan(folder, os.path.realpath(self._setup.root))
        self._plan.root, self._plan.top = self._assignment.root, self._assignment.top
        self._monitor = Monitor(self._plan)
        self._monitor.install()
        self._monitor.spawns.follow(subprocess.Popen)
        self._monitor.imports.before_import = self._before_import
        self._session = WorkerSession(
            self._monitor, self.gate, forks_early=self._assignment.forks_early
        )
        self._channel = keeper.Channel() if is_warm else None
        self._job: Job | None = None
        self._is_preloading = False

    def main(self) -> NoReturn:
        plan, setup, imports = self._plan, self._setup, self._monitor.imports
        theirs = os.environ.get("PYTHONPATH", "").split(os.pathsep)
        path = [plan.boot, *map(imports.in_copy, filter(None, theirs))]
        os.environ["PYTHONPATH"] = os.pathsep.join(path)
        if self._assignment.starts_late:
            self.gate()
        os.chdir(imports.in_copy(setup.cwd))
        sys.path[:] = setup.sys_path
        imports.redirect_path()
        args = [self._in_copy(arg) for arg in setup.args]
        sys.argv[:] = ["pytest", *args]
        internals.intercept_rewriting(imports.code, lambda: self._session.config)
        status = 3
        try:
            root = imports.in_copy(setup.root)
            status = pytest.main([f"--rootdir={root}", *args], plugins=[self._session])
            atexit._run_exitfuncs()
        except BaseException as error:
            self._session.note_failure_to_start(error)
        # A thread that a candidate left running must not keep us alive.
        os._exit(int(status))

    def gate(self) -> Job:
        """Return only in a process that has a job, and is contained."""
        if self._job:
            return self._job
        if self._is_preloading:
            raise _ProjectCodeTooEarly
        plan = self._plan
        self._session.modules_at_gate = set(sys.modules)
        if self._channel:
            keeper.fork_jobs(self._channel, self._folder, self._warm_up)
        else:
            keeper.die_with_parent()

        order: tuple[Job, dict[str, str]] = pickle.loads(read_bytes(f"{self._folder}/job"))
        job, revealed = order
        os.environ.update(revealed)
        plan.stand_ins = {n: v for n, v in self._assignment.stand_ins.items() if n not in revealed}
        self._job = job
        if job.in_copy:  # Its files have changed since the warm process looked.
            importlib.invalidate_caches()
        plan.overlay(dict(job.overlay.files))
        plan.variant, plan.trace = job.variant, job.trace
        plan.traced = None if job.traced is None else list(job.traced)
        plan.statements_of, plan.by_lines = set(job.statements_of), job.by_lines
        plan.collects_all = job.tests == Suite()
        protections = contain(self._setup, job, plan)
        write_bytes(os.path.join(self._folder, "out", "plan"), plan.dumps())
        self._monitor.begin()
        if not self._channel:
            for name in self._monitor.inputs:
                self._monitor.send("input", name, True)
        self._session.begin(job, protections)
        if not (job.in_copy or plan.is_open or plan.kernel):
            # With no help from the kernel, only the copy keeps C code's writes from the project.
            self._monitor.send("escaped", "*")
            os._exit(0)
        random.seed(job.seed)
        return job

    def _in_copy(self, arg: str) -> str:
        plan = self._plan
        return (arg + os.sep).replace(plan.project + os.sep, plan.root + os.sep, 1)[:-1]

    def _before_import(self, real_path: str) -> None:
        if not self._job and self._monitor.is_project_code(real_path):
            self.gate()

    def _warm_up(self) -> dict[str, object]:
        """Load the installed modules that the project will import, and say how that went."""
        self._is_preloading = True
        try:
            for name in read_bytes(os.path.join(self._folder, "preload")).decode().split():
                if name not in sys.modules and self._is_installed(name.partition(".")[0]):
                    importlib.import_module(name)
        except BaseException:
            return {"refused": "the project's dependencies cannot be imported ahead of it"}
        finally:
            self._is_preloading = False
        if keeper.has_threads():
            why = "a plugin or dependency starts threads, so forking is unsafe"
            return {"refused": why, "has_threads": True}
        # Children would copy every page that a garbage collection touches.
        gc.freeze()
        return {"inputs": sorted(self._monitor.inputs)}

    def _is_installed(self, name: str) -> bool:
        spec = None if name in sys.modules else importlib.util.find_spec(name)
        if name in sys.modules or spec is None:
            return name in sys.modules
        path = os.path.realpath(spec.origin or "")
        return bool(spec.origin) and not self._monitor.is_project_code(path)
