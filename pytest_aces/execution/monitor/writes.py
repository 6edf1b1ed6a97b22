"""Refuse each change to a file that is not the worker's own, before it is made."""

from __future__ import annotations

import errno
import sys

from pytest_aces.execution.monitor.callers import absolute, database_file, lies_in
from pytest_aces.execution.monitor.unpatched import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from pytest_aces.execution.monitor.journal import Journal

_WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC


class Writes:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal

    def install(self) -> dict[str, Callable[..., object]]:
        """Return the handlers of audit events."""
        handlers: dict[str, Callable[..., object]] = {
            "open": self._on_open,
            "os.mkdir": self._on_mkdir,
            "os.remove os.rmdir": self._on_removal,
            "os.rename": self._on_renaming,
            "os.link": self._on_link,
            "_winapi.CopyFile2": lambda source, path, *rest: self._check(path),
            "os.symlink": lambda target, path, dir_fd: self._check(path, dir_fd, is_entry=True),
            "os.chmod os.chown os.utime": lambda path, *rest: self._check(path, rest[-1]),
            "os.truncate os.chflags os.setxattr os.removexattr": lambda p, *rest: self._check(p),
            "sqlite3.connect": self._on_database,
            "socket.bind": self._on_bind,
        }
        return {event: handler for events, handler in handlers.items() for event in events.split()}

    def begin(self) -> None:
        """Check ``os.open`` itself where the kernel does not. Its event leaves out ``dir_fd``."""
        plan = self._journal.plan
        if plan.writable is None or "writes" in plan.kernel or os.open not in os.supports_dir_fd:
            return

        def checked(path: Any, flags: int, mode: int = 0o777, *, dir_fd: int | None = None) -> int:
            if dir_fd is not None and flags & _WRITE_FLAGS:
                path, dir_fd = _located(path, dir_fd), None
            return os.open(path, flags, mode, dir_fd=dir_fd)

        sys.modules["os"].open = staticmethod(checked)  # type: ignore[attr-defined]
        os.supports_dir_fd.add(sys.modules["os"].open)

    def _on_open(self, path: Any, mode: object, flags: int) -> None:
        if flags & _WRITE_FLAGS and not isinstance(path, int):
            self._check(path)

    def _on_mkdir(self, path: Any, mode: int, dir_fd: int) -> None:
        if not os.path.lexists(_located(path, dir_fd) or "."):
            self._check(path, dir_fd, is_entry=True)

    def _on_removal(self, path: Any, dir_fd: int) -> None:
        if os.path.lexists(_located(path, dir_fd) or "."):
            self._check(path, dir_fd, is_entry=True)

    def _on_renaming(self, source: Any, destination: Any, source_fd: int, fd: int) -> None:
        self._on_removal(source, source_fd)
        self._check(destination, fd, is_entry=True)

    def _on_link(self, source: Any, destination: Any, source_fd: int, fd: int) -> None:
        # A second name for a file would let it be written from the worker's own folder.
        self._check(source, source_fd)
        self._check(destination, fd, is_entry=True)

    def _on_bind(self, sock: Any, address: Any) -> None:
        if isinstance(address, str | bytes):
            self._check(address, is_entry=True)

    def _on_database(self, database: Any) -> None:
        """Treat it as a write, since SQLite goes on in C and says no more."""
        journal, (path, is_read_only) = self._journal, database_file(database)
        if not path or is_read_only:
            return
        real = os.path.realpath(path)
        is_outside = not (self._is_writable(real) or journal.is_copied(real))
        if is_outside and "writes" in journal.plan.kernel:
            # It may only be read, and the kernel refuses anything more.
            journal.send("database", journal.refusal("allow-write", real))
        else:
            self._check(path)

    def _check(self, path: Any, dir_fd: int = -1, *, is_entry: bool = False) -> None:
        """Raise unless it may be changed. With ``is_entry``, a link is itself what changes."""
        journal, plan = self._journal, self._journal.plan
        if not journal.has_begun or not (name := _located(path, dir_fd)):
            return
        folder, leaf = os.path.split(name)
        real = os.path.join(os.path.realpath(folder), leaf) if is_entry else os.path.realpath(name)
        if lies_in(real, plan.copy):
            if plan.trace and not isinstance(path, int):
                journal.send("changes", [(leaf, "everywhere")])
            return
        if self._is_writable(real):
            if not journal.is_private(real):
                journal.send("shared")
            return
        # A write that fails anyway is no doing of ours.
        if not os.path.isdir(os.path.dirname(real)):
            return
        if plan.root == plan.project and journal.is_copied(real):
            # Later tests may read it, so they all move.
            journal.send("escaped", "*")
        else:
            if lies_in(name, plan.copy):
                journal.ask_for("copy", name[len(plan.copy) :])
            journal.refuse("allow-write", journal.relative(real))
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), name)

    def _is_writable(self, path: str) -> bool:
        places = self._journal.plan.writable
        is_device = path.startswith(("/dev/", "/proc/")) and not path.startswith("/dev/shm/")
        return places is None or is_device or lies_in(path, *places)


def _located(path: Any, dir_fd: int) -> str | None:
    """Return the absolute path of a descriptor, or of a name that starts from one."""
    if isinstance(path, int):
        return _path_of(path)
    if dir_fd < 0:
        return absolute(path)
    return absolute(os.path.join(_path_of(dir_fd) or "/", os.fsdecode(path)))


def _path_of(descriptor: int) -> str | None:
    try:
        if os.path.isdir("/proc/self/fd"):
            path = os.readlink(f"/proc/self/fd/{descriptor}")
            return path if os.path.isabs(path) else None
        fcntl: Any = __import__("fcntl")
        return os.fsdecode(fcntl.fcntl(descriptor, fcntl.F_GETPATH, bytes(1024)).rstrip(b"\0"))
    except (OSError, ImportError, AttributeError):
        return None
