"""Notice, through Python's audit events, what the tests read, share and are refused."""

from __future__ import annotations

import errno
import functools
import os
import socket
import sys
import sysconfig
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from pytest_aces.execution.worker.containment import Confinement

if TYPE_CHECKING:
    from pytest_aces.execution.worker.main import Worker

_WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_abspath, _realpath, _fsdecode = os.path.abspath, os.path.realpath, os.fsdecode


class Watch:
    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        #: See ``stamps`` for the forms that these take.
        self.inputs: set[str] = set()
        #: What containment last refused: the setting that would allow it, and the subject.
        self.refused: tuple[str, str] | None = None
        #: The modules that were loaded before project code first changed the environment.
        self.modules_before_putenv: set[str] | None = None
        self._confinement: Confinement | None = None
        self._has_shared = False
        self._private = os.path.dirname(worker.folder) + os.sep
        stdlib = sysconfig.get_path("stdlib") + os.sep
        self._installed = (sysconfig.get_path("purelib"), sysconfig.get_path("platlib"))
        self._unchanging = (stdlib, self._private, "/proc/", "/dev/", "/sys/")
        # Asked for all of sys.path on every import, and resolving takes many system calls.
        self._is_project_folder = functools.cache(
            lambda folder: worker.is_project_code(os.path.join(_realpath(folder), ""))
        )

    def install(self) -> None:
        for module in list(sys.modules.values()):
            if path := getattr(module, "__file__", None):
                self.read(path)
        handlers: dict[str, Callable[..., None]] = {
            "open": self._on_open,
            "import": self._on_import,
            "os.listdir": self._on_listing,
            "os.scandir": self._on_listing,
            "os.putenv": self._on_putenv,
            "os.mkdir": self._on_mkdir,
            "os.remove": self._on_removal,
            "os.rmdir": self._on_removal,
            "os.truncate": lambda path, length: self._on_write(path),
            "sqlite3.connect": self._on_database,
        }
        for event in ("os.rename", "os.link", "os.symlink"):
            handlers[event] = self._on_naming
        for event in ("os.chmod", "os.chown", "os.utime"):
            handlers[event] = self._on_metadata
        for event in ("socket.connect", "socket.bind", "socket.sendto", "socket.sendmsg"):
            handlers[event] = self._on_socket
        for event in ("socket.getaddrinfo", "socket.gethostbyname"):
            handlers[event] = self._on_lookup
        for event in ("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn"):
            handlers[event] = self._on_spawn
        find, check = handlers.get, self._worker.substitution.audit
        checked = {"exec", "compile", "subprocess.Popen"}

        def audit(event: str, args: tuple[Any, ...]) -> None:
            if event in checked:
                check(event, args)
            if (handler := find(event)) is not None:
                handler(*args)

        sys.addaudithook(audit)
        if withheld := set(self._worker.setup.withheld):
            self._watch_for(withheld)

    def _watch_for(self, withheld: set[str]) -> None:
        def note_missing(environ: Any, name: Any) -> Any:
            try:
                return usual(environ, name)
            except KeyError:
                if name in withheld:
                    self.refused = "allow-env", name
                raise

        usual = type(os.environ).__getitem__
        type(os.environ).__getitem__ = note_missing  # type: ignore[method-assign]

    def begin(self, confinement: Confinement) -> None:
        self._confinement = confinement
        self._worker.events.send("facts", {"protections": confinement.protections})
        if self._worker.setup.allow_network:
            # A database driver written in C connects without a word to Python.
            self._share()

    def read(self, path: str) -> None:
        path = _abspath(path)
        if path.startswith(self._installed) or not path.startswith(self._unchanging):
            self._depend("file:" + path)

    def _depend(self, name: str) -> None:
        if name not in self.inputs:
            self.inputs.add(name)
            self._worker.events.send("input", name)

    def _share(self) -> None:
        if not self._has_shared:
            self._has_shared = True
            self._worker.events.send("facts", {"shared": True})

    def _is_writable(self, path: str) -> bool:
        places = self._confinement.writable if self._confinement else []
        return any(path == place or path.startswith(place + os.sep) for place in places)

    def _is_enforced(self, protection: str) -> bool:
        return self._confinement is not None and protection in self._confinement.protections

    def _on_open(self, path: Any, mode: object, flags: int) -> None:
        if isinstance(path, int):
            return
        if flags & _WRITE_FLAGS:
            self._on_write(path)
        elif not (name := _fsdecode(path)).endswith(".pyc") and "\0" not in name:
            self.read(name)
            substitution = self._worker.substitution
            if name.endswith(".py") and self._is_opened_by_project() and substitution.covers(name):
                substitution.signal("read")

    def _is_opened_by_project(self) -> bool:
        """Not by a tool such as Hypothesis, which reads the source for hints."""
        frame = sys._getframe()
        while frame.f_back and (
            frame.f_code.co_filename == __file__ or "pathlib" in frame.f_code.co_filename
        ):
            frame = frame.f_back
        path = frame.f_code.co_filename
        return path.endswith(".py") and self._worker.is_project_code(_realpath(path))

    def _on_write(self, path: Any) -> None:
        if isinstance(path, int) or not self._confinement or "\0" in _fsdecode(path):
            return
        real_path = _realpath(_fsdecode(path))
        if real_path.startswith((self._private, "/dev/", "/proc/")):
            return
        if self._is_enforced("writes") and not self._is_writable(real_path):
            self.refused = "allow-write", real_path
        else:
            self._share()

    def _on_mkdir(self, path: Any, mode: int, dir_fd: int) -> None:
        if dir_fd == -1 and not os.path.isdir(path):
            self._on_write(path)

    def _on_removal(self, path: Any, dir_fd: int) -> None:
        if dir_fd == -1 and os.path.lexists(path):
            self._on_write(os.path.dirname(_abspath(path)))

    def _on_naming(self, source: Any, destination: Any, *dir_fds: int) -> None:
        if dir_fds[-1] == -1:
            self._on_write(os.path.dirname(_abspath(destination)))

    def _on_metadata(self, path: Any, *rest: Any) -> None:
        # Landlock has no say over these.
        if not self._is_enforced("writes") or isinstance(path, int) or rest[-1] != -1:
            return
        if not self._is_writable(real_path := _realpath(_fsdecode(path))):
            self.refused = "allow-write", real_path
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), path)

    def _on_database(self, database: Any) -> None:
        name = _fsdecode(database).removeprefix("file:").partition("?")[0]
        if name and name != ":memory:":
            self.read(name)
            if not self._is_enforced("writes") or self._is_writable(_realpath(name)):
                self._on_write(name)

    def _on_socket(self, connection: socket.socket, address: object) -> None:
        # On Windows, asyncio talks to itself over loopback.
        is_pair = sys._getframe(2).f_code.co_name.endswith("socketpair")
        if connection.family in (socket.AF_INET, socket.AF_INET6) and not is_pair:
            self._use_network()

    def _on_lookup(self, host: object, *rest: object) -> None:
        if host not in (None, "", "localhost", "127.0.0.1", "::1", socket.gethostname()):
            self._use_network()

    def _use_network(self) -> None:
        # Older kernels let UDP through, and other systems everything.
        if self._is_enforced("network") or self._is_enforced("python-network"):
            self.refused = "allow-network", ""
            raise PermissionError(errno.EACCES, "pytest-aces does not allow the network")
        if self._confinement:
            self._share()

    def _on_spawn(self, *arguments: object) -> None:
        # We cannot see what another program reads or writes.
        self._depend("tree:")
        if self._confinement and (not self._is_enforced("writes") or self._worker.setup.writable):
            self._share()

    def _on_import(self, name: str, path: str | None, *rest: object) -> None:
        if path:
            self.read(path)
        elif self._confinement:
            # A module that is missing or installed today may be the project's own tomorrow.
            stem = name.replace(".", os.sep)
            for folder in filter(self._is_project_folder, map(_abspath, sys.path)):
                self._depend("module:" + os.path.join(folder, stem))

    def _on_listing(self, path: Any) -> None:
        if isinstance(path, int) or sys._getframe(2).f_code.co_name == "_fill_cache":
            return
        folder = _abspath(_fsdecode(path or "."))
        if folder.startswith(self._installed) or (folder + os.sep).startswith(self._unchanging):
            return
        caller = sys._getframe(2).f_globals.get("__name__", "")
        if caller.startswith(("_pytest.", "importlib.")):
            # Which test files there are matters only to a job that collects them all.
            if getattr(self._worker.job, "files", ()) is None:
                self._depend("tests:" + folder)
        elif self._confinement:
            self._depend("folder:" + folder)

    def _on_putenv(self, name: Any, value: object) -> None:
        is_pytests = _fsdecode(name).startswith("PYTEST_")
        if self._confinement and self.modules_before_putenv is None and not is_pytests:
            self.modules_before_putenv = set(sys.modules)
