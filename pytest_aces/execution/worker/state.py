"""Notice what a test leaves changed for the tests after it.

Only some of a suite runs on each candidate. A test that changes shared state must be among them,
or the later ones would meet another world than they do in the user's run.
"""

from __future__ import annotations

import collections
import gc
import operator
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any

from pytest_aces.execution.monitor.own_imports import globals_of, loaded_from
from pytest_aces.execution.monitor.unpatched import os

#: Past this many references nothing more is watched, since all are compared after every test.
MAX_REFERENCES = 50_000
_GROUP_SIZE, _MOST_CHANGES = 300, 5
_CONTAINERS = (dict, list, set, collections.deque)
#: unittest keeps these on each class.
_BOOKKEEPING = {"_class_cleanups", "_classSetupFailed", "tearDown_exceptions"}

#: A name and a scope, as in ``report.StateChange``.
Change = tuple[str, str]


@dataclass(slots=True)
class _Watched:
    container: Any
    #: None for a module's or a class's namespace, in which each key is a name.
    name: str | None
    scope: str
    before: Any
    times_changed: int = 0


@dataclass(slots=True)
class _Group:
    """Containers that are compared in one step, and looked into only if that finds a change."""

    watched: list[_Watched]
    containers: list[Any]
    references: list[Any]


class _Snapshot:
    """Containers, and what they held when last looked at. No code of the project's is run."""

    def __init__(self, is_own: Callable[[object], bool], taken: _Snapshot | None = None) -> None:
        self._is_own, self._taken = is_own, taken._watched if taken else {}
        self._watched: dict[int, _Watched] = {}
        self._groups: list[_Group] = []
        self._room = MAX_REFERENCES

    def watch(self, roots: list[tuple[Any, str | None, str]]) -> None:
        """Watch each object under its name and scope. What lies nearest to one comes first."""
        pending = collections.deque(roots)
        passed: set[int] = set()
        while pending:
            value, name, scope = pending.popleft()
            if id(value) in passed or id(value) in self._watched or id(value) in self._taken:
                continue
            passed.add(id(value))
            if not issubclass(type(value), _CONTAINERS):
                pending += self._inside(value, name, scope)
            elif len(references := gc.get_referents(value)) <= self._room:
                self._room -= len(references)
                before = dict(value) if name is None else references
                self._watched[id(value)] = watched = _Watched(value, name, scope, before)
                if not self._groups or len(self._groups[-1].references) > _GROUP_SIZE:
                    self._groups.append(_Group([], [], []))
                group = self._groups[-1]
                group.watched.append(watched)
                group.containers.append(value)
                group.references += references
                pending += _contents(watched)

    def changes(self) -> set[Change]:
        changes, new, suspects = set(), [], []
        for group in self._groups:
            if not _is_same(now := gc.get_referents(*group.containers), group.references):
                group.references = now
                suspects += group.watched
        for watched in suspects:
            container, before = watched.container, watched.before
            if watched.name is not None:
                watched.before = gc.get_referents(container)
                names = set() if _is_same(watched.before, before) else {watched.name}
            else:
                watched.before = after = dict(container)
                keys = (key for key in before | after if before.get(key) is not after.get(key))
                names = {key for key in keys if _is_state(key, after.get(key))}
            if names:
                changes |= {(name, watched.scope) for name in names}
                watched.times_changed += 1
                # A registry that test after test adds to would use up all the room.
                new += _contents(watched) if watched.times_changed <= _MOST_CHANGES else []
        self.watch(new)
        return changes

    def _inside(self, value: Any, name: str | None, scope: str) -> list[tuple[Any, Any, str]]:
        kind = type(value)
        if kind in (tuple, frozenset):
            return [(item, name, scope) for item in value if gc.is_tracked(item)]
        if kind.__name__ == "_lru_cache_wrapper":
            return [(d, name, "cache") for d in gc.get_referents(value) if type(d) is dict]
        if kind is FunctionType and self._is_own(value):
            cells = gc.get_referents(*value.__closure__ or ())
            kept = [*cells, *(value.__defaults__ or ()), *vars(value).values()]
            return [(item, name, "cache") for item in kept if type(item) in _CONTAINERS]
        if issubclass(kind, type) and self._is_own(value):
            return [(gc.get_referents(type.__dict__["__dict__"].__get__(value))[0], None, scope)]
        if kind is SimpleNamespace or (gc.is_tracked(value) and self._is_own(kind)):
            try:
                return [(object.__getattribute__(value, "__dict__"), name, scope)]
            except AttributeError:
                pass
        return []


class SharedState:
    """The project's modules and classes, shared fixtures, the environment and the current folder.

    State inside another library's objects, or on disk, is not seen.
    """

    def __init__(self, is_project_code: Callable[[str], bool]) -> None:
        self._is_project_code = is_project_code
        self._own: set[str] = set()
        self._seen: set[str] = set()
        #: The files whose globals only their own tests can see.
        self.test_files: set[str] = set()
        self._everywhere = _Snapshot(self._is_own)
        self._file = _Snapshot(self._is_own)
        self._module: object = None
        self._process = _process_state()

    def enter(self, module: ModuleType | None) -> None:
        """Call before each test, with the module that it lies in."""
        if module is not self._module:
            self._module, self._file = module, _Snapshot(self._is_own, self._everywhere)
            self._file.watch([(vars(module), None, "file")] if module else [])

    def watch_fixture(self, name: str, value: object, *, is_local: bool) -> None:
        snapshot, scope = (self._file, "file") if is_local else (self._everywhere, "everywhere")
        snapshot.watch([(value, name, scope)])

    def changes(self) -> set[Change]:
        """Return what has changed since the last call."""
        changes = self._everywhere.changes() | self._file.changes()
        before, self._process = self._process, _process_state()
        if before != self._process:
            keys = {key for key, _ in before.items() ^ self._process.items()}
            changes |= {(os.fsdecode(key), "everywhere") for key in keys}
        if len(sys.modules) != len(self._seen):
            self._everywhere.watch([(found, None, "everywhere") for found in self._new_modules()])
        return changes

    def _new_modules(self) -> Iterator[dict[str, Any]]:
        modules = dict(sys.modules)
        new, self._seen = [name for name in modules if name not in self._seen], set(modules)
        paths = {name: loaded_from(modules[name]) for name in new}
        own = [name for name, path in paths.items() if path and self._is_project_code(path)]
        self._own.update(own)
        for name in own:
            if paths[name] not in self.test_files:
                yield globals_of(modules[name])

    def _is_own(self, definition: Any) -> bool:
        if type(definition) is FunctionType:
            return definition.__globals__.get("__name__") in self._own
        module = type.__dict__["__dict__"].__get__(definition).get("__module__")
        return type(module) is str and module in self._own


def _contents(watched: _Watched) -> list[tuple[Any, str | None, str]]:
    if watched.name is None:
        named = ((key, value) for key, value in watched.before.items() if _is_state(key, value))
        return [(value, key, watched.scope) for key, value in named]
    plain = (str, int, float, bytes, type(None))
    return [(v, watched.name, watched.scope) for v in watched.before if type(v) not in plain]


def _is_state(key: object, value: object) -> bool:
    """Tell whether it is state, and no late import or bookkeeping of Python, pytest or unittest."""
    is_name = type(key) is str and not key.startswith(("__", "@")) and key not in _BOOKKEEPING
    return is_name and not issubclass(type(value), ModuleType)


def _is_same(one: list[Any], other: list[Any]) -> bool:
    return len(one) == len(other) and all(map(operator.is_, one, other))


def _process_state() -> dict[Any, Any]:
    state = dict(vars(os.environ)["_data"])
    try:
        state["chdir"] = os.getcwd()
    except OSError:
        state["chdir"] = ""
    return state
