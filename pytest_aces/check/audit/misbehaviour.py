"""Make functions misbehave on purpose. ``wrong_bodies`` puts calls to this into their bodies."""

from __future__ import annotations

import contextlib
import itertools
import os
import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any

#: What a wired file calls ``enter``. Neither ``import *`` nor a class body touches such a name.
ENTER = "__aces_enter__"

#: Only a worker and its subprocesses have one, and only they call wired functions.
_monitor: Any = getattr(sys, "aces_monitor", None)

#: For each test, the functions that it has called so far, and the setting of each one's first call.
_first_calls: dict[str | None, dict[str, object]] = {}


class StandIn:
    """Fits wherever it is put, so that only a check fails. Equal for equal arguments."""

    def __init__(self, key: str) -> None:
        self._key = key

    def __eq__(self, other: object) -> bool:
        return isinstance(other, StandIn) and other._key == self._key

    def __hash__(self) -> int:
        return hash(self._key)

    def __repr__(self) -> str:
        return f"<wrong {hash(self._key)}>"

    def __getattr__(self, name: str) -> StandIn:
        if name.startswith("_"):
            raise AttributeError(name)
        return StandIn(f"{self._key}.{name}")

    def __call__(self, *args: object, **kwargs: object) -> StandIn:
        return StandIn(self._key + _key_of((args, kwargs)))

    def __getitem__(self, index: object) -> StandIn:
        return self(index)

    def __iter__(self) -> Iterator[StandIn]:
        yield self

    def __next__(self) -> StandIn:
        return self

    def __len__(self) -> int:
        return 1


def enter(name: str, is_procedure: bool) -> WiredCall:
    """Begin a call of a wired function. Only a call from a test is made to go wrong."""
    frame = sys._getframe(1)
    if not (_monitor and _is_from_a_test(frame.f_back)):
        return _UNTOUCHED
    return WiredCall(_monitor.plan.variant, name, is_procedure, dict(frame.f_locals))


class WiredCall:
    """One call of a wired function."""

    def __init__(self, way: str, name: str, is_procedure: bool, arguments: dict[str, Any]) -> None:
        self._way = way
        self.is_skipped = self._way in ("idle", "stand-in", "meddle")
        self.value: StandIn | None = None
        if not self._way:
            return
        firsts = _first_calls.setdefault(os.environ.get("PYTEST_CURRENT_TEST"), {})
        if name not in firsts:
            _monitor.mark(f"called:{name}")
        setting = id(arguments.get("self")), len(firsts.keys() - {name})
        # For the tests that compare two objects, or a result before another call with one after.
        if firsts.setdefault(name, setting) != setting and way == "fickle":
            self._way = "other"
        if way == "raise":
            raise RuntimeError("a deliberately wrong body")
        if way == "meddle":
            _meddle(arguments)
        if way in ("stand-in", "meddle") and not is_procedure:
            self.value = StandIn(name + (_key_of(arguments) if way == "stand-in" else ""))

    def result(self, value: object) -> object:
        if self._way == "other":
            return _other(value, 3)
        return _empty(value) if self._way == "empty" else value


_UNTOUCHED = WiredCall("", "", False, {})


def _is_from_a_test(frame: FrameType | None) -> bool:
    """Tell whether a test calls, and not another wired function or a module that is
    being imported.
    """
    while frame:
        code = frame.f_code
        if ENTER in code.co_names and code.co_name != "<module>":
            return False
        if code.co_name == "<module>" and frame.f_globals.get("__name__") != "__main__":
            return "test" in code.co_filename.rpartition("/")[2]
        if code.co_name.startswith("pytest_"):
            return True
        frame = frame.f_back
    return True


def _key_of(value: object) -> str:
    try:
        return repr(value)
    except Exception:
        return ""


def _other(value: Any, depth: int) -> Any:
    """Return another value of the same type, where we know how to make one."""
    kind = type(value)
    if kind is bool:
        return not value
    if kind in (int, float, complex):
        return -3 * value - 7
    if kind in (str, bytes):
        return ("?" if kind is str else b"?") * (len(value) + 1)
    if depth and kind in (list, tuple, set, frozenset):
        items = [_other(item, depth - 1) for item in value]
        return kind(items if kind is tuple and items else [*reversed(items), *(items[:1] or [0])])
    if depth and kind is dict:
        return {key: _other(item, depth - 1) for key, item in value.items()} or {0: 0}
    if _is_plain_iterator(value):
        return itertools.chain((_other(item, depth - 1) for item in value), [0])
    if value is not None:
        _monitor.mark("opaque")
    return value


def _empty(value: Any) -> Any:
    if type(value) in (bool, int, float, complex, str, bytes, list, set, frozenset, dict):
        return type(value)()
    return iter(()) if _is_plain_iterator(value) else value


def _is_plain_iterator(value: object) -> bool:
    return isinstance(value, Iterator) and type(value).__module__ in ("builtins", "itertools")


def _meddle(arguments: dict[str, Any]) -> None:
    """Print and change the arguments, for the tests that check that nothing happens."""
    print("a deliberately wrong body")
    print("a deliberately wrong body", file=sys.stderr)
    given = list(arguments.values())
    for value in given + [item for v in given if type(v) is tuple for item in v]:
        with contextlib.suppress(Exception):
            if isinstance(value, list):
                value.insert(0, None)
            elif isinstance(value, dict):
                value[None] = None
            elif isinstance(value, set):
                value.add(None)
            elif isinstance(value, Iterator):
                list(itertools.islice(value, 1000))
            elif callable(value) and not isinstance(value, type):
                value()
