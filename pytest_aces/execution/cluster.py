"""Run jobs on a Dask cluster whose workers have the project.

Each Dask worker starts contained workers of its own, so a candidate never runs in Dask's process.
"""

from __future__ import annotations

import contextlib
import dataclasses
import os
import sys
import threading
import time
import uuid
from concurrent.futures import CancelledError
from pathlib import Path
from typing import Any

from pytest_aces.errors import AcesError, missing_extra
from pytest_aces.execution.job import Job, Report, Setup
from pytest_aces.execution.slot import Interrupted
from pytest_aces.execution.stamps import Stamps
from pytest_aces.execution.workers import LocalWorkers

#: To connect, and for a cluster that has lost its last worker to get another.
_PATIENCE_SECONDS = 20


class ClusterWorkers:
    def __init__(self, setup: Setup, address: str, stamps: Stamps) -> None:
        try:
            import distributed
        except ImportError:
            raise missing_extra("cluster", "--aces-scheduler") from None
        self._distributed: Any = distributed
        self._address, self._stamps = address, stamps
        # Each machine has its own variables, and ours may hold credentials.
        self._setup = dataclasses.replace(setup, environ={})
        self._run_id = uuid.uuid4().hex
        self._stopping = threading.Event()
        try:
            self._client = self._distributed.Client(
                address, timeout=_PATIENCE_SECONDS / 2, set_as_default=False
            )
        except (OSError, ValueError) as error:
            raise AcesError(f"No Dask scheduler answers at {address}: {error}.") from None
        try:
            self._wait_for_a_worker()
        except AcesError:
            self._client.close()
            raise
        self.size = sum(self._client.nthreads().values())

    def run(self, job: Job) -> Report:
        """If a worker dies, Dask runs the job again on another."""
        try:
            future = self._client.submit(_run_there, self._run_id, self._setup, job, pure=False)
            while not self._stopping.is_set():
                with contextlib.suppress(self._distributed.TimeoutError):
                    report, root, stamps = future.result(timeout=1)
                    return self._checked(report, root, stamps)
                self._wait_for_a_worker()
        except AcesError:
            raise
        except (Exception, CancelledError) as error:
            raise AcesError(
                f"The cluster at {self._address} failed: {type(error).__name__}: {error}. "
                "Its workers need the project and this version of pytest-aces."
            ) from None
        raise Interrupted

    def close(self) -> None:
        self._stopping.set()
        with contextlib.suppress(Exception):
            self._client.run(_finish_there, self._run_id, on_error="ignore")
        self._client.close()

    def _wait_for_a_worker(self) -> None:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not self._client.nthreads():
            if time.monotonic() > deadline or self._stopping.wait(0.2):
                raise AcesError(f"The cluster at {self._address} has no workers.")

    def _checked(self, report: Report, root: str, stamps: dict[str, str | None]) -> Report:
        """Cells from another version of the project would be wrong cells."""
        for name, stamp in sorted(stamps.items()):
            if stamp != self._stamps.of(f"file:{Path(self._setup.root, name)}"):
                raise AcesError(f"{name} differs on a cluster worker. Update its copy in {root}.")
        report.inputs = {_moved(name, root, self._setup.root) for name in report.inputs}
        return report


def _moved(text: str, old_root: str, new_root: str) -> str:
    return (text + os.sep).replace(old_root + os.sep, new_root + os.sep, 1)[:-1]


# What follows runs in a Dask worker.

_runs: dict[str, tuple[Setup, LocalWorkers]] = {}
_lock = threading.Lock()


def _run_there(run_id: str, setup: Setup, job: Job) -> tuple[Report, str, dict[str, str | None]]:
    from distributed import get_worker

    with _lock:
        if run_id not in _runs:
            local = _localised(setup)
            _runs[run_id] = local, LocalWorkers(local, get_worker().state.nthreads)
        local, workers = _runs[run_id]
    report = workers.run(job)
    stamps, prefix = Stamps(local, []), f"file:{local.root}{os.sep}"
    own = (n for n in report.inputs if n.startswith(prefix) and "site-packages" not in n)
    return report, local.root, {name.removeprefix(prefix): stamps.of(name) for name in own}


def _localised(setup: Setup) -> Setup:
    """The project is in the worker's current folder, or else at the same path as ours."""
    roots = (os.getcwd(), setup.root)
    root = next((r for r in roots if all(Path(r, t).is_file() for t in setup.targets)), None)
    if root is None:
        raise AcesError(
            f"A cluster worker has the project neither in {roots[0]} nor in {roots[1]}. "
            "Start it in the project's folder."
        )
    own = [entry for entry in setup.sys_path if Path(entry).is_relative_to(setup.root)]
    return dataclasses.replace(
        setup,
        root=root,
        cwd=_moved(setup.cwd, setup.root, root),
        args=[_moved(arg, setup.root, root) for arg in setup.args],
        sys_path=[*(_moved(entry, setup.root, root) for entry in own), *_installed_path()],
        environ=dict(os.environ),
    )


def _installed_path() -> list[str]:
    return [entry for entry in sys.path[1:] if entry and entry != os.getcwd()]


def _finish_there(run_id: str) -> None:
    with _lock:
        run = _runs.pop(run_id, None)
    if run:
        run[1].close()
