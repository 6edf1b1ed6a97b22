"""The parent of each job's process. It outlives the job, and leaves nothing of it running.

It reads ``run`` and ``stop`` from its standard input. When that closes, for whatever reason,
pytest is gone, and everything below the keeper goes too.
"""

from __future__ import annotations

import contextlib
import ctypes
import json
import os
import select
import shutil
import signal
import subprocess
import sys
import threading
import time
from typing import NoReturn

from pytest_aces.execution.worker.containment import MAX_PROCESSES

_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36
_prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else lambda *arguments: 0


class Channel:
    """Standard input and output, moved out of the tests' way."""

    def __init__(self) -> None:
        self.orders, self._replies = os.dup(0), os.dup(1)
        null = os.open(os.devnull, os.O_RDWR)
        os.dup2(null, 0)
        os.dup2(null, 1)
        os.close(null)

    def receive(self) -> bytes:
        """``r`` to run a job, ``s`` to stop it, ``q`` to quit, and nothing if pytest died."""
        return os.read(self.orders, 1)

    def send(self, **reply: object) -> None:
        data = json.dumps(reply).encode() + b"\n"
        with contextlib.suppress(BrokenPipeError):
            while data:
                data = data[os.write(self._replies, data) :]

    def refuse(self, reason: str) -> NoReturn:
        self.send(refused=reason)
        os._exit(0)

    def close(self) -> None:
        os.close(self.orders)
        os.close(self._replies)


def has_threads() -> bool:
    if threading.active_count() > 1:
        return True
    # Native pools that can survive a fork, such as OpenBLAS's, stop their threads for it.
    if not (pid := os.fork()):
        os._exit(0)
    os.waitpid(pid, 0)
    for _ in range(20):
        if len(os.listdir("/proc/self/task")) == 1:
            return False
        time.sleep(0.005)
    return True


def serve(channel: Channel, folder: str, *, once: bool) -> None:
    """Return in a new process for each job. The keeper itself never returns."""
    if not hasattr(os, "fork"):
        return _serve_in_place(channel)
    _prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    temp = os.path.join(folder, "tmp")
    ours = set(os.listdir(temp))
    # A handler makes SIGCHLD wake the select below, through the pipe.
    woken, waker = os.pipe()
    os.set_blocking(waker, False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.set_wakeup_fd(waker, warn_on_full_buffer=False)

    while (order := channel.receive()) in (b"r", b"s"):
        if order == b"s":
            continue
        if not (pid := os.fork()):
            os.setsid()
            _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            os.close(woken)
            os.close(waker)
            return channel.close()
        channel.send(pid=pid)
        status, order = _wait(pid, channel, woken)
        _kill_all(pid, is_alive=status is None)
        for name in set(os.listdir(temp)) - ours:
            remove(os.path.join(temp, name))
        channel.send(status=status, swarmed=order == b"!")
        if once or order in (b"", b"q"):
            break
    if not order:
        remove(os.path.dirname(folder))
    os._exit(0)


def _wait(pid: int, channel: Channel, woken: int) -> tuple[int | None, bytes]:
    """The exit status; or None, and the order to give up."""
    while True:
        readable, _, _ = select.select([channel.orders, woken], [], [], 0.1)
        if channel.orders in readable:
            return None, channel.receive()
        if readable:
            os.read(woken, 4096)
        ended, status = os.waitpid(pid, os.WNOHANG)
        if ended:
            return os.waitstatus_to_exitcode(status), b"r"
        if len(_descendants(os.getpid())) > MAX_PROCESSES:
            return None, b"!"


def _descendants(pid: int) -> list[int]:
    """Known on Linux only. Being a subreaper, we are still above those that left the session."""
    found = [pid]
    for parent in found:
        with contextlib.suppress(OSError):
            for thread in os.listdir(f"/proc/{parent}/task"):
                with open(f"/proc/{parent}/task/{thread}/children", "rb") as file:
                    found += map(int, file.read().split())
        if len(found) > MAX_PROCESSES + 1:
            break
    return found[1:]


def _kill_all(pid: int, *, is_alive: bool) -> None:
    with contextlib.suppress(OSError):
        os.killpg(pid, signal.SIGKILL)
    if is_alive:
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
    while strays := _descendants(os.getpid()):
        for stray in strays:
            with contextlib.suppress(OSError):
                os.kill(stray, signal.SIGKILL)
        for stray in strays:
            with contextlib.suppress(OSError):
                os.waitpid(stray, 0)


def remove(path: str) -> None:
    """A file or a tree, also where a test took away its own permissions."""
    with contextlib.suppress(OSError):
        if os.path.islink(path) or not os.path.isdir(path):
            return os.unlink(path)
        shutil.rmtree(path, ignore_errors=True)
        if os.path.exists(path):
            os.chmod(path, 0o700)
            for name in os.listdir(path):
                remove(os.path.join(path, name))
            os.rmdir(path)


def _serve_in_place(channel: Channel) -> None:
    """Windows cannot fork. The job runs here, and a thread waits for the order to stop."""

    def stop_on_order() -> None:
        channel.receive()
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(os.getpid())], check=False)

    if channel.receive() != b"r":
        os._exit(0)
    threading.Thread(target=stop_on_order, daemon=True).start()
    channel.send(pid=os.getpid())
