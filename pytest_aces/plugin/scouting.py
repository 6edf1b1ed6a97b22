"""Learn in the user's own run which tests run the changed functions, so that no other runs again.

Each changed function is compiled with one look-up at its start. Wherever that may not tell the
whole story, the scout says that it is lost, and the check surveys the whole suite in a worker.
"""

from __future__ import annotations

import ast
import builtins
import collections
import contextlib
import importlib.util
import sys
from collections.abc import Collection, Generator
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import Any

import pytest

from pytest_aces.check.change import Change
from pytest_aces.check.changed_code import ChangedCode
from pytest_aces.core.errors import AcesError
from pytest_aces.core.source import git
from pytest_aces.core.source.python_file import Source, functions_in
from pytest_aces.execution.monitor.callers import absolute, is_called_by
from pytest_aces.execution.monitor.own_imports import loaded_from
from pytest_aces.execution.monitor.tracing import LOOK_UPS, look_up
from pytest_aces.execution.monitor.unpatched import os, read_bytes

_NEW_PROCESS = ("subprocess.Popen", "os.system", "os.posix_spawn", "os.spawn", "os.fork")
#: The modules whose subprocesses are tools of the system.
_RUN_NO_PROJECT_CODE = ("ctypes.util", "platform", "uuid", git.__name__)


def start(config: pytest.Config, since: str) -> None:
    """Begin to scout, before any conftest is loaded, if this change allows it."""
    with contextlib.suppress(AcesError):  # The session reports that.
        change = Change.since(config.rootpath, git.Ref.base(config.rootpath, since))
        code = ChangedCode(change, change.likely_code)
        if code.is_within_functions and not _uses_numba(config.rootpath):
            sources = list(filter(None, map(change.now.source, change.likely_code)))
            scout = Scout(config.rootpath, sources, code.functions, change.other_files)
            config.pluginmanager.register(scout, "aces-scout")


def _uses_numba(root: Path) -> bool:
    """Tell whether it may compile a function from bytecode, and so fail a test for a look-up."""
    if not importlib.util.find_spec("numba"):
        return False
    return git.run(root, "grep", "--quiet", "--untracked", "numba", "--", "*.py").returncode != 1


class Scout:
    """It writes what it sees on the tests' reports, which pytest-xdist sends on."""

    def __init__(
        self, root: Path, code: list[Source], functions: Collection[str], data: Collection[str]
    ) -> None:
        self._functions = functions
        self._sources = {os.path.realpath(root / source.name): source for source in code}
        self._data = {os.path.realpath(root / path) for path in data}
        self._names = {os.path.basename(path) for path in (*self._sources, *self._data)}
        self._compiled: set[str] = set()
        loaded = filter(None, map(loaded_from, list(sys.modules.values())))
        self._is_lost = any(self._resolved(path) in self._sources for path in loaded)
        #: Anything in it means that a changed function has run, or a process that may run one.
        self._ran = vars(builtins)[LOOK_UPS] = collections.defaultdict[str, bool](bool)
        self._usual = SourceFileLoader.get_code
        SourceFileLoader.get_code = lambda loader, name: self._get_code(loader, name)  # type: ignore[method-assign,assignment]
        sys.addaudithook(self._on_event)

    def _get_code(self, loader: Any, module: str) -> Any:
        path = loader.get_filename(module)
        source = self._sources.get(real := self._resolved(path))
        if not source or type(loader) is not SourceFileLoader or read_bytes(real) != source.data:
            return self._usual(loader, module)
        tree = ast.parse(source.data, path)
        for qualname, nodes in functions_in(tree).items():
            for node in nodes if f"{source.name}::{qualname}" in self._functions else ():
                place = ast.get_docstring(node, clean=False) is not None
                at = node.body[min(place, len(node.body) - 1)]
                node.body.insert(place, look_up("ran", at))
        self._compiled.add(real)
        return compile(tree, path, "exec", dont_inherit=True)

    def _resolved(self, path: Any) -> str:
        """Return the real path, or nothing for most of the files that are none of the change's."""
        name = absolute(path) or ""
        return os.path.realpath(name) if os.path.basename(name) in self._names else ""

    def _on_event(self, event: str, args: tuple[Any, ...]) -> None:
        if event == "open" and self._data:
            self._is_lost |= self._resolved(args[0]) in self._data
        elif event == "exec" and getattr(args[0], "co_name", "") == "<module>":
            # Another loader has made it, with no look-ups.
            path = self._resolved(args[0].co_filename)
            self._is_lost |= path in self._sources and path not in self._compiled
        elif event in _NEW_PROCESS and not is_called_by(*_RUN_NO_PROJECT_CODE):
            self._ran["process"] = True

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self) -> Generator[None, object, object]:
        # What ran at import reaches tests in which it leaves no trace.
        self._is_lost |= bool(self._ran)
        try:
            return (yield)
        finally:
            self._ran.clear()

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, object, object]:
        if fixturedef.scope == "function":
            return (yield)
        before = dict(self._ran)
        self._ran.clear()
        try:
            return (yield)
        finally:
            # So does what ran in a fixture that tests share.
            self._is_lost |= bool(self._ran)
            self._ran.update(before)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, Any]:
        report = yield
        if report.when == "teardown":
            # multiprocessing can start its children with no audit event.
            children = getattr(sys.modules.get("multiprocessing"), "resource_tracker", None)
            self._is_lost |= bool(children and children._resource_tracker._pid)
            is_wanted = bool(self._ran or item.get_closest_marker("aces_generated"))
            imported = [self._sources[path].name for path in self._compiled]
            report.aces_scouted = None if self._is_lost else [is_wanted, imported]
        return report
