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
from collections.abc import Callable
from concurrent.futures import CancelledError
from pathlib import Path
from typing import Any, cast

from pytest_aces.core.digests import content_digest
from pytest_aces.core.errors import AcesError
from pytest_aces.core.installation import missing_extra
from pytest_aces.execution.job import Job, Setup
from pytest_aces.execution.project_files import ProjectFiles
from pytest_aces.execution.report import Report
from pytest_aces.execution.supervisor.local import LocalWorkers
from pytest_aces.execution.supervisor.slot import Interrupted

#: To connect, and for a cluster that has lost its last worker to get another.
_PATIENCE_SECONDS = 20


class ClusterWorkers:
    def __init__(self, setup: Setup, address: str, landmarks: list[str]) -> None:
        """``landmarks`` are files by which a Dask worker can tell the project."""
        try:
            import distributed
        except ImportError:
            raise missing_extra("cluster", "--aces-scheduler") from None
        self._distributed: Any = distributed
        self._address, self._landmarks = address, landmarks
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

    def run(self, job: Job, on_cells: Callable[[int], None]) -> Report:
        """Run the job there. If a worker dies, Dask runs the job again on another."""
        try:
            future = self._client.submit(
                _run_there, self._run_id, self._setup, self._landmarks, job, pure=False
            )
            while not self._stopping.is_set():
                with contextlib.suppress(self._distributed.TimeoutError):
                    report, root, digests = future.result(timeout=1)
                    self._check(root, digests)
                    on_cells(len(report.cells))
                    return cast(Report, report)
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

    def _check(self, root: str, digests: dict[str, str]) -> None:
        """Raise if the worker has another version of the project, whose cells would be wrong."""
        for name, digest in sorted(digests.items()):
            if digest != content_digest(os.path.join(self._setup.root, name)):
                raise AcesError(f"{name} differs on a cluster worker. Update its copy in {root}.")


def _moved(text: str, old_root: str, new_root: str) -> str:
    return (text + os.sep).replace(old_root + os.sep, new_root + os.sep, 1)[:-1]


# What follows runs in a Dask worker.

_runs: dict[str, tuple[Setup, LocalWorkers]] = {}
_lock = threading.Lock()


def _run_there(
    run_id: str, setup: Setup, landmarks: list[str], job: Job
) -> tuple[Report, str, dict[str, str]]:
    from distributed import get_worker

    with _lock:
        if run_id not in _runs:
            local = _localised(setup, landmarks)
            files = ProjectFiles(Path(local.root))
            _runs[run_id] = local, LocalWorkers(local, get_worker().state.nthreads, files)
        local, workers = _runs[run_id]
    report = workers.run(job, lambda count: None)
    names = (name.partition(":") for names in report.inputs.values() for name in names)
    used = {path for kind, _, path in names if kind in ("file", "code")}
    own = (path for path in used if not os.path.isabs(path) and "site-packages" not in path)
    return (
        report,
        local.root,
        {path: content_digest(os.path.join(local.root, path)) for path in own},
    )


def _localised(setup: Setup, landmarks: list[str]) -> Setup:
    """Find the project, in the worker's current folder or else at the same path as ours."""
    roots = (os.getcwd(), setup.root)
    root = next((r for r in roots if all(Path(r, name).exists() for name in landmarks)), None)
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
