"""Notice what containment refuses, and what a test shares with the other workers."""

from __future__ import annotations

import errno
import sys

from pytest_aces.execution.monitor.callers import absolute, caller_frame
from pytest_aces.execution.monitor.unpatched import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from pytest_aces.execution.monitor.journal import Journal

_WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC


class Effects:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal

    def install(self) -> dict[str, Callable[..., object]]:
        """Return the handlers of audit events."""
        handlers: dict[str, Callable[..., object]] = {
            "open": self._on_open,
            "os.mkdir": self._on_mkdir,
            "os.remove os.rmdir": self._on_removal,
            "os.truncate": lambda path, length: self._on_write(path),
            "os.rename os.link os.symlink": self._on_naming,
            "os.chmod os.chown os.utime": self._on_metadata,
            "sqlite3.connect": self._on_database,
            "socket.connect socket.bind socket.sendto socket.sendmsg": self._on_socket,
            "socket.getaddrinfo socket.gethostbyname": self._on_lookup,
        }
        return {event: handler for events, handler in handlers.items() for event in events.split()}

    def _on_open(self, path: Any, mode: object, flags: int) -> None:
        if flags & _WRITE_FLAGS:
            self._on_write(path)

    def _on_write(self, path: Any) -> bool:
        """Whether it is refused."""
        journal, name = self._journal, absolute(path)
        if not name or journal.is_private(name := os.path.realpath(name)):
            return False
        if not self._is_forbidden(name):
            journal.send("shared")
            return False
        # A write that would fail anyway is no doing of ours.
        if os.access(name if os.path.exists(name) else os.path.dirname(name), os.W_OK):
            journal.refuse("allow-write", relative := journal.relative(name))
            if journal.plan.moves_writers and relative != name and journal.culprit() is not None:
                journal.escape()
        return True

    def _is_forbidden(self, path: str) -> bool:
        places = self._journal.plan.writable
        return places is not None and not any(
            (path + os.sep).startswith(place + os.sep) for place in places
        )

    def _on_mkdir(self, path: Any, mode: int, dir_fd: int) -> None:
        if dir_fd == -1 and not os.path.isdir(path):
            self._on_write(path)

    def _on_removal(self, path: Any, dir_fd: int) -> None:
        if dir_fd == -1 and os.path.lexists(path):
            self._on_write(os.path.dirname(absolute(path) or ""))

    def _on_naming(self, source: Any, destination: Any, *dir_fds: int) -> None:
        if dir_fds[-1] == -1:
            self._on_write(os.path.dirname(absolute(destination) or ""))

    def _on_metadata(self, path: Any, *rest: Any) -> None:
        # Landlock has no say over these.
        if rest[-1] == -1 and self._on_write(path):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), path)

    def _on_database(self, database: Any) -> None:
        # It may only be read, and a write that is refused raises.
        name = os.fsdecode(database).removeprefix("file:").partition("?")[0]
        if name and name != ":memory:" and not self._is_forbidden(os.path.realpath(name)):
            self._on_write(name)

    def _on_socket(self, connection: Any, address: object) -> None:
        # On Windows, asyncio talks to itself over loopback.
        is_pair = (frame := caller_frame(2)) and frame.f_code.co_name.endswith("socketpair")
        sockets = sys.modules["_socket"]
        if connection.family in (sockets.AF_INET, sockets.AF_INET6) and not is_pair:
            self._use_network()

    def _on_lookup(self, host: object, *rest: object) -> None:
        own = sys.modules["_socket"].gethostname()
        if host not in (None, "", "localhost", "127.0.0.1", "::1", own):
            self._use_network()

    def _use_network(self) -> None:
        # Older kernels let UDP through, and other systems everything.
        if self._journal.plan.blocks_network:
            self._journal.refuse("allow-network")
            raise PermissionError(errno.EACCES, "pytest-aces does not allow the network")
        self._journal.send("shared")
