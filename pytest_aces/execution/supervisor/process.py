"""One worker process, seen from outside: start it, give it orders, and hear from its keeper."""

from __future__ import annotations

import contextlib
import dataclasses
import json
import os
import pickle
import queue
import shutil
import subprocess
import sys
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pytest_aces.core.source import project
from pytest_aces.core.storage.files import remove
from pytest_aces.execution.job import Assignment, Job, Setup
from pytest_aces.execution.supervisor import environment
from pytest_aces.execution.worker import keeper

_EXECUTION = Path(__file__).parents[1]


def prepare_folder(folder: Path) -> None:
    """Lay out what ``worker/__init__.py`` describes."""
    for name in ("boot", "out", "tmp"):
        remove(str(folder / name))
        (folder / name).mkdir(parents=True)
    for lasting in (folder / "copy", folder.parent / "bytecode"):
        lasting.mkdir(exist_ok=True)
    shutil.copyfile(_EXECUTION / "monitor/sitecustomize.py", folder / "boot/sitecustomize.py")
    (folder / "boot/package").write_bytes(os.fsencode(_EXECUTION.parents[1]))
    (folder / "out/events").touch()
    (folder / "out/bound").touch()


def write_anew(path: Path, data: bytes) -> None:
    """Write a new file. On ext4, overwriting one would start a write to the disk."""
    path.unlink(missing_ok=True)
    with open(path, "xb") as file:
        file.write(data)


def python() -> list[str]:
    """Return this interpreter, with flags such as ``-O`` and ``-W`` that change what tests do."""
    flags = subprocess._args_from_interpreter_flags()  # type: ignore[attr-defined]
    return [sys.executable, *(flag for flag in flags if flag not in ("-I", "-E"))]


class Kind(NamedTuple):
    is_fresh: bool
    in_copy: bool
    starts_late: bool
    forks_early: bool


class Process:
    """A keeper: the warm process of the fast path, or the launcher of the reference path."""

    def __init__(
        self, setup: Setup, folder: Path, root: Path, kind: Kind, preload: Sequence[str]
    ) -> None:
        self._setup, self._folder = setup, folder
        self.events, self._log = folder / "out/events", folder / "out/log"
        #: The modules that it has been told to load, and what it depends on once it is ready.
        self.preload = set(preload)
        self.inputs: frozenset[str] = frozenset()
        prepare_folder(folder)
        assignment = Assignment(
            dataclasses.replace(setup, environ={}),
            str(root),
            str(project.repository_of(Path(os.path.realpath(setup.root)))),
            environment.stand_ins(setup),
            kind.starts_late,
            kind.forks_early,
        )
        (folder / "setup").write_bytes(pickle.dumps(assignment))
        (folder / "preload").write_text(" ".join(preload), "utf-8")
        role = "launcher" if kind.is_fresh else "warm"
        with open(self._log, "ab") as log:
            self._popen = subprocess.Popen(
                [*python(), str(_EXECUTION / "worker/start.py"), str(folder), role],
                cwd=setup.cwd,
                env=environment.for_worker(setup, folder),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                bufsize=0,
                # Ctrl-C is for pytest, which then stops us in good order.
                start_new_session=True,
            )
        self._replies: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    def load(self, modules: Sequence[str]) -> None:
        """Have it load more modules. It replies as it does when it has started."""
        self.preload.update(modules)
        (self._folder / "preload").write_text(" ".join(modules), "utf-8")
        self.order(keeper.WARM_UP)

    def begin(self, job: Job) -> None:
        write_anew(self.events, b"")
        write_anew(self._folder / "out/bound", b"")
        order = dataclasses.replace(job, limits=None, preload=())
        revealed = environment.revealed(self._setup, job)
        write_anew(self._folder / "job", pickle.dumps((order, revealed)))
        if job.fresh:
            (self._folder / "hash-seed").write_text(environment.hash_seed(self._setup, job.seed))
        self.order(keeper.RUN)

    def last_words(self) -> str:
        """Return the last line of its standard error, which is then emptied."""
        with open(self._log, "r+b") as file:
            file.seek(max(0, self._log.stat().st_size - 2000))
            lines = file.read().decode(errors="replace").strip().splitlines()
            file.truncate(0)
        return " ".join(line.removeprefix("E ").strip() for line in lines[-1:])

    def order(self, letter: bytes) -> None:
        assert self._popen.stdin
        with contextlib.suppress(OSError, ValueError):
            self._popen.stdin.write(letter)

    def reply(self, seconds: float) -> dict[str, Any] | None:
        """Return the next reply, or None if none comes in time.

        The last has ``ended``, the status.
        """
        try:
            return self._replies.get(timeout=seconds)
        except queue.Empty:
            return None

    def close(self, *, is_serving: bool) -> None:
        """End the keeper. It cleans up on being asked, unless it is still starting."""
        self.order(keeper.QUIT)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._popen.wait(10 if is_serving else 0)
        self._popen.kill()
        self._listener.join(10)
        assert self._popen.stdin
        self._popen.stdin.close()

    def _listen(self) -> None:
        assert self._popen.stdout
        with self._popen.stdout as raw, open(raw.fileno(), "rb", closefd=False) as lines:
            for line in lines:
                # A sitecustomize of the user's may print before the worker takes this stream.
                with contextlib.suppress(ValueError):
                    self._replies.put(dict(json.loads(line[line.find(b"{") :])))
        self._replies.put({"ended": self._popen.wait()})
