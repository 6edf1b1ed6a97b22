"""Notice what the tests depend on: files, folders, modules that are missing, and variables."""

from __future__ import annotations

import sys
from importlib import machinery

from pytest_aces.execution.monitor.callers import (
    absolute,
    caller_frame,
    database_file,
    is_called_by,
    module_of,
)
from pytest_aces.execution.monitor.unpatched import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any

    from pytest_aces.execution.monitor.journal import Journal

#: These look at a file's size or times. The other callers of ``stat`` only ask what it is.
_MEASURING = ("getsize", "getmtime", "getctime", "getatime")


class Reads:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._folders: dict[str, str | None] = {}

    def install(self) -> dict[str, Callable[..., object]]:
        """Return the handlers of audit events. The rest has no event, and is wrapped."""
        self._wrap_stat()
        self._wrap_finder()
        self._wrap_environment()
        return {
            "open": self._on_open,
            "sqlite3.connect": self._on_database,
            "import": self._on_import,
            "ctypes.dlopen": self._on_library,
            "os.listdir": self._on_listing,
            "os.scandir": self._on_listing,
        }

    def _on_open(self, path: Any, mode: object, flags: int) -> None:
        caller = module_of(caller_frame(2))
        if flags & os.O_WRONLY or caller.startswith("pytest_aces.execution."):
            return
        if (name := absolute(path)) is None:
            return
        journal, (folder, leaf) = self._journal, os.path.split(name)
        if leaf.endswith(".pyc") and os.path.basename(folder) == "__pycache__":
            name = os.path.join(os.path.dirname(folder), leaf.partition(".")[0] + ".py")
        if not journal.can_change(name):
            return
        if not name.startswith(journal.plan.installed):
            name = os.path.realpath(name)
        is_import = caller.startswith(("importlib._bootstrap", "_frozen_", "_pytest.assertion"))
        relative = journal.relative(name)
        if not is_import or relative not in journal.plan.overlaid:
            journal.depend("file", relative, is_shared=is_import)
        # Hypothesis reads every module for constants to try, which is no use of the code.
        if relative in journal.plan.overlaid and not is_called_by(
            "hypothesis.internal.constants_ast"
        ):
            journal.send("used" if is_import else "read", relative)
            if name in journal.plan.changed:
                journal.escape()

    def _on_database(self, database: Any) -> None:
        if path := database_file(database)[0]:
            self._depend("file", path)
            self._depend("file", f"{path}-wal")

    def _on_import(self, name: str, path: str | None, *rest: object) -> None:
        if path:  # A compiled module.
            self._depend("file", path, is_shared=True)
            self._on_library(path)

    def _on_library(self, path: Any) -> None:
        """Note that there is C code of others about, which opens files with no audit event."""
        if (name := absolute(path)) and self._journal.can_change(name):
            self._journal.depend("compiled", is_shared=True)

    def _on_listing(self, path: Any) -> None:
        frame = self._through_standard_library(caller_frame(2))[1]
        if module_of(caller_frame(2)).startswith(("importlib.", "importlib_", "_frozen_")):
            return
        if not module_of(frame).startswith("_pytest."):
            self._depend("folder", path or ".")
        elif self._journal.plan.collects_all:
            self._depend("tests", path)

    def _depend(self, kind: str, path: Any, *, is_shared: bool = False) -> None:
        if (name := absolute(path)) and self._journal.can_change(name):
            self._journal.depend(kind, self._journal.relative(name), is_shared=is_shared)

    def _wrap_stat(self) -> None:
        system = sys.modules["os"]
        # Python 3.10's pathlib keeps the function that it found on import.
        accessor = getattr(sys.modules.get("pathlib"), "_NormalAccessor", None)
        supports = os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks
        # Those of os.path call stat, except on systems where they are written in C.
        for owner, names in (system, "stat lstat access"), (system.path, "exists isfile isdir"):
            for name in names.split():
                if type(usual := getattr(owner, name)) is type(len):
                    setattr(owner, name, watched := self._watching(usual))
                    for features in supports:
                        features.update([watched] if usual in features else [])
                    if accessor and name == "stat":
                        accessor.stat = watched

    def _watching(self, usual: Any) -> Any:
        def watched(*args: Any, **options: Any) -> Any:
            if args and options.get("dir_fd") is None:
                self._on_stat(args[0], usual.__name__)
            return usual(*args, **options)

        for name in ("__name__", "__qualname__", "__module__", "__doc__"):
            setattr(watched, name, getattr(usual, name))
        # Like a built-in function, it must not turn into a method when a class keeps it.
        return staticmethod(watched)

    def _on_stat(self, path: Any, function: str) -> None:
        journal, name = self._journal, absolute(path)
        if not name or name.startswith(journal.plan.installed) or not journal.can_change(name):
            return
        callers, frame = self._through_standard_library(caller_frame(2))
        # pytest looks at every file. Those that matter to it, it goes on to open.
        if module_of(frame).startswith("_pytest.") and os.path.exists(name):
            return
        is_measured = [function, *callers][-1] in ("stat", "lstat", *_MEASURING) and os.path.isfile(
            name
        )
        journal.depend("file" if is_measured else "exists", journal.relative(name))

    def _through_standard_library(self, frame: Any) -> tuple[list[str], Any]:
        """Return the names of its functions from this frame outwards, and the frame that called
        them.
        """
        plan, names = self._journal.plan, []
        while frame and frame.f_code.co_filename.startswith(("<frozen ", *plan.standard)):
            if frame.f_code.co_filename.startswith(plan.installed):
                break
            names.append(frame.f_code.co_name)
            frame = frame.f_back
        return names, frame

    def _wrap_finder(self) -> None:
        usual = machinery.FileFinder.find_spec

        def find_spec(finder: Any, name: str, target: Any = None) -> Any:
            # A module that is missing or installed today may be the project's own tomorrow.
            if folder := self._searched(finder.path):
                stem = f"{folder}/{name.rpartition('.')[2]}"
                self._journal.depend("module", stem, is_shared=True)
            return usual(finder, name, target)

        machinery.FileFinder.find_spec = find_spec  # type: ignore[method-assign,assignment]

    def _searched(self, folder: str) -> str | None:
        """Return the folder's name, unless it is one whose modules are known by their versions."""
        if folder not in self._folders:
            journal, path = self._journal, (absolute(folder) or "") + os.sep
            is_open = journal.can_change(path) and not path.startswith(journal.plan.installed)
            self._folders[folder] = journal.relative(path[:-1]) if is_open else None
        return self._folders[folder]

    def _wrap_environment(self) -> None:
        journal, kind = self._journal, type(os.environ)
        get, iterate = kind.__getitem__, kind.__iter__

        def watched_get(environ: Any, key: Any) -> Any:
            if type(key) in (str, bytes) and (name := os.fsdecode(key)) != "PYTEST_CURRENT_TEST":
                journal.depend("variable", name)
                journal.on_getenv(name)
                if name in journal.plan.stand_ins:
                    note_stand_ins(journal, [name])
            return get(environ, key)

        def watched_iterate(environ: Any) -> Any:
            journal.depend("names")
            return iterate(environ)

        kind.__getitem__, kind.__iter__ = watched_get, watched_iterate  # type: ignore[method-assign]


def note_stand_ins(journal: Journal, names: Iterable[str]) -> None:
    """Report those of these variables that hold a stand-in, since that may be why a test fails."""
    frame = caller_frame(1)
    while module_of(frame) in (__name__, "os", "collections.abc", "_collections_abc"):
        frame = frame.f_back
    # These two read a variable only to put it back.
    if module_of(frame) in ("_pytest.monkeypatch", "unittest.mock"):
        return
    environ: Any = os.environ
    for name in names:
        value = os.fsdecode(environ._data.get(environ.encodekey(name), ""))
        is_in_place = journal.plan.stand_ins[name][0] in value
        if is_in_place and (culprit := journal.culprit()) is not None:
            journal.send("stand-in", name, culprit)
