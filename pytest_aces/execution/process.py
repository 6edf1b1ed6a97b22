"""One worker process, seen from outside: start it, give it orders, and hear from its keeper."""

from __future__ import annotations

import contextlib
import dataclasses
import json
import marshal
import os
import queue
import shutil
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any

from pytest_aces.execution import environment
from pytest_aces.execution.job import Setup

_WORKER = Path(__file__).with_name("worker")


def prepare_folder(folder: Path) -> None:
    """Lay out what ``worker/__init__.py`` describes."""
    for name in ("boot", "out", "tmp"):
        shutil.rmtree(folder / name, ignore_errors=True)
        (folder / name).mkdir(parents=True, exist_ok=True)
    shutil.copyfile(_WORKER / "substitution.py", folder / "boot" / "sitecustomize.py")


def set_sources(folder: Path, root: str, sources: dict[str, bytes]) -> None:
    resolved = {os.path.realpath(os.path.join(root, name)): data for name, data in sources.items()}
    write_anew(folder / "boot/sources", marshal.dumps(resolved, 4))
    write_anew(folder / "out/signals", b"")


def write_anew(path: Path, data: bytes) -> None:
    """On ext4, overwriting a file starts a write to the disk, and a new file does not."""
    path.unlink(missing_ok=True)
    with open(path, "xb") as file:
        file.write(data)


def python() -> list[str]:
    """This interpreter, with flags such as ``-O`` and ``-W`` that change what tests do."""
    flags = subprocess._args_from_interpreter_flags()  # type: ignore[attr-defined]
    return [sys.executable, *(flag for flag in flags if flag not in ("-I", "-E"))]


class Process:
    def __init__(
        self, setup: Setup, folder: Path, *, fork: bool, preload: list[str], seed: int
    ) -> None:
        self.fork, self._preload = fork, preload
        #: What it has loaded, once it is ready.
        self.modules: set[str] = set()
        prepare_folder(folder)
        description = {
            **{f.name: getattr(setup, f.name) for f in dataclasses.fields(setup)},
            "environ": None,
            "fork": fork,
            "preload": preload,
            "withheld": environment.withheld(setup),
            "writable": environment.writable(setup),
            "bytecode": str(folder.with_name("bytecode")),
        }
        (folder / "setup.json").write_text(json.dumps(description))
        with open(folder / "out" / "log", "ab") as log:
            self._popen = subprocess.Popen(
                [*python(), str(_WORKER / "start.py"), str(folder)],
                cwd=setup.cwd,
                env=environment.for_worker(setup, folder, 0 if fork else seed),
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

    def can_serve(self, fork: bool, preload: list[str]) -> bool:
        """Whether a new one would be no different."""
        before, now = set(self._preload), set(preload)
        return fork == self.fork and before <= now <= before | self.modules

    def order(self, letter: bytes) -> None:
        assert self._popen.stdin
        with contextlib.suppress(OSError, ValueError):
            self._popen.stdin.write(letter)

    def reply(self, seconds: float) -> dict[str, Any] | None:
        """None if there is none in time. The last one has ``ended``, the exit status."""
        try:
            return self._replies.get(timeout=seconds)
        except queue.Empty:
            return None

    def close(self, *, is_serving: bool) -> None:
        """A keeper cleans up on being asked. One that is still starting has nothing to clean."""
        self.order(b"q")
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
