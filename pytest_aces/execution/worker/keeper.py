"""The parent of each job's process. It outlives the job, and leaves nothing of it running.

It reads its orders from its standard input. When that closes, for whatever reason, pytest is
gone, and everything below the keeper goes too.
"""

from __future__ import annotations

import contextlib
import ctypes
import json
import queue
import select
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import NoReturn

from pytest_aces.core.storage.files import remove
from pytest_aces.execution.monitor.databases import LEFTOVER
from pytest_aces.execution.monitor.unpatched import os, time

MAX_PROCESSES = 256
RUN, WARM_UP, STOP, QUIT = b"r", b"w", b"s", b"q"
#: What reading gives once pytest has died, and what the keeper tells itself of a fork bomb.
_ORPHANED, _SWARMED = b"", b"!"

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
        return os.read(self.orders, 1)

    def send(self, **reply: object) -> None:
        data = json.dumps(reply).encode() + b"\n"
        with contextlib.suppress(OSError):
            while data:
                data = data[os.write(self._replies, data) :]

    def close(self) -> None:
        os.close(self.orders)
        os.close(self._replies)


def fork_jobs(channel: Channel, folder: str, warm_up: Callable[[], dict[str, object]]) -> None:
    """Return in a new process for each job, which is the fast path. The keeper never returns."""
    keeper = _Keeper(channel, folder)
    # A handler makes SIGCHLD wake the select below, through the pipe.
    woken, waker = os.pipe()
    os.set_blocking(waker, False)

    def next_order() -> bytes | None:
        readable, _, _ = select.select([channel.orders, woken], [], [], 0.1)
        if woken in readable:
            os.read(woken, 4096)
        return channel.receive() if channel.orders in readable else None

    def status_of(pid: int) -> int | None:
        ended, status = os.waitpid(pid, os.WNOHANG)
        return os.waitstatus_to_exitcode(status) if ended else None

    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.set_wakeup_fd(waker, warn_on_full_buffer=False)
    order = WARM_UP
    while True:
        keeper.end_if_told(order)
        if order == WARM_UP:
            channel.send(**warm_up())
            keeper.note_own_files()
        elif order == RUN:
            if not (pid := os.fork()):
                os.setsid()
                die_with_parent()
                signal.set_wakeup_fd(-1)
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                os.close(woken)
                os.close(waker)
                return channel.close()
            keeper.watch(pid, next_order, lambda: status_of(pid))
        order = channel.receive()


def launch_jobs(folder: str) -> NoReturn:
    """Start a fresh interpreter for each job, which is the reference path."""
    channel = Channel()
    keeper = _Keeper(channel, folder)
    orders: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def listen() -> None:  # Windows cannot select on a pipe.
        while True:
            orders.put(order := channel.receive())
            if order == _ORPHANED:
                return

    def next_order() -> bytes | None:
        with contextlib.suppress(queue.Empty):
            return orders.get(timeout=0.01)
        return None

    threading.Thread(target=listen, daemon=True).start()
    channel.send(inputs=[])
    while True:
        keeper.end_if_told(order := orders.get())
        if order == RUN:
            with open(os.path.join(folder, "hash-seed"), encoding="ascii") as file:
                env = {**os.environ, "PYTHONHASHSEED": file.read()}
            flags = subprocess._args_from_interpreter_flags()  # type: ignore[attr-defined]
            command = [sys.executable, *flags, sys.argv[0], folder, "fresh"]
            child = subprocess.Popen(command, env=env, start_new_session=True)
            keeper.watch(child.pid, next_order, child.poll)


def die_with_parent() -> None:
    _prctl(_PR_SET_PDEATHSIG, 9, 0, 0, 0)


class _Keeper:
    def __init__(self, channel: Channel, folder: str) -> None:
        self._channel, self._folder = channel, folder
        self._temp = os.path.join(folder, "tmp")
        self._ours: set[str] = set()
        _prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)

    def end_if_told(self, order: bytes | None) -> None:
        if order == _ORPHANED:
            remove(os.path.dirname(self._folder))
        if order in (_ORPHANED, QUIT):
            os._exit(0)

    def note_own_files(self) -> None:
        """Note what lies in the temporary folder before a job, and so is not the job's."""
        self._ours = set(os.listdir(self._temp))

    def watch(
        self, pid: int, next_order: Callable[[], bytes | None], status_of: Callable[[], int | None]
    ) -> None:
        """Wait until the job ends or must be ended, clean up after it, and say how it went."""
        self._channel.send(pid=pid)
        order = status = None
        while order is None and (status := status_of()) is None:
            order = next_order()
            if order is None and len(_descendants(os.getpid())) > MAX_PROCESSES:
                order = _SWARMED
        _kill_group(pid, is_alive=status is None)
        while status is None and status_of() is None:
            time.sleep(0.001)
        _kill_strays()
        _drop_databases(os.path.join(self._folder, "out"))
        for name in set(os.listdir(self._temp)) - self._ours:
            remove(os.path.join(self._temp, name))
        self._channel.send(status=status, swarmed=order == _SWARMED)
        self.end_if_told(order)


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


def _descendants(pid: int) -> list[int]:
    """Return the processes below it, on Linux.

    As a subreaper we keep those that left the session.
    """
    found = [pid]
    for parent in found if sys.platform == "linux" else ():
        with contextlib.suppress(OSError):
            for thread in os.listdir(f"/proc/{parent}/task"):
                with open(f"/proc/{parent}/task/{thread}/children", "rb") as file:
                    found += map(int, file.read().split())
        if len(found) > MAX_PROCESSES + 1:
            break
    return found[1:]


def _kill_group(pid: int, *, is_alive: bool) -> None:
    if not hasattr(os, "killpg"):
        if is_alive:
            subprocess.run(["taskkill", "/F", "/T", "/PID", str(pid)], check=False)
        return
    with contextlib.suppress(OSError):
        os.killpg(pid, signal.SIGKILL)
    if is_alive:  # It may not have got as far as making its group.
        os.kill(pid, signal.SIGKILL)


def _drop_databases(folder: str) -> None:
    script = os.path.join(os.path.dirname(__file__), "drop_database.py")
    for name in os.listdir(folder):
        if name.startswith(LEFTOVER):
            with contextlib.suppress(subprocess.TimeoutExpired):
                note = os.path.join(folder, name)
                subprocess.run([sys.executable, script, note], capture_output=True, timeout=8)
            remove(note)


def _kill_strays() -> None:
    while strays := _descendants(os.getpid()):
        for stray in strays:
            with contextlib.suppress(OSError):
                os.kill(stray, signal.SIGKILL)
        for stray in strays:
            with contextlib.suppress(OSError):
                os.waitpid(stray, 0)
