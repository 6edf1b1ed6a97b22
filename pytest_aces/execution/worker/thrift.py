"""Spare a worker the parts of pytest that only serve a person watching.

For a small test these cost several times the test itself. The run protocol and every plugin
that can affect an outcome stay as they are.
"""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from types import FunctionType
from typing import Any

import pytest

from pytest_aces.execution.worker import internals

#: These remember failures for the next run, or print the stack of a test that hangs.
_BYSTANDERS = ("lfplugin", "nfplugin", "faulthandler")
#: Through these a test can tell its set-up's output from its own.
_OBSERVERS = frozenset(
    "request pytestconfig subtests caplog capsys capsysbinary capteesys capfd capfdbinary".split()
)
#: With fewer tests than this, unhooking the captures costs more than it saves.
_WORTH_UNHOOKING = 6

Surround = Callable[[pytest.Item], AbstractContextManager[None]]


class _Unhooked:
    """Stands in for a plugin that others look up by name, without hearing any hook."""

    def __init__(self, plugin: object) -> None:
        self.__dict__["_plugin"] = plugin

    def __getattr__(self, name: str) -> Any:
        return getattr(self._plugin, name)

    def __setattr__(self, name: str, value: object) -> None:
        setattr(self._plugin, name, value)


def _unhook(config: pytest.Config, name: str) -> None:
    if plugin := config.pluginmanager.get_plugin(name):
        config.pluginmanager.unregister(plugin)
        config.pluginmanager.register(_Unhooked(plugin), name)


def dismiss_bystanders(config: pytest.Config) -> None:
    for name in ("terminalreporter", *_BYSTANDERS):
        _unhook(config, name)


@functools.cache
def relative(path: Path, root: Path) -> str:
    return Path(os.path.relpath(path, root)).as_posix()


def prepare(session: pytest.Session, items: Sequence[pytest.Item]) -> Surround:
    """Call once all is collected. Run each item inside what this returns."""
    config = session.config
    session.gethookproxy = functools.cache(session.gethookproxy)  # type: ignore[method-assign,assignment]
    if (
        len(items) < _WORTH_UNHOOKING
        or not all(map(_is_simple, items))
        or _has_conftest_hooks(config)
    ):
        return lambda item: contextlib.nullcontext()
    for name in ("capturemanager", "logging-plugin"):
        _unhook(config, name)
    return capturing_once


@contextlib.contextmanager
def capturing_once(item: pytest.Item) -> Iterator[None]:
    """pytest starts and stops both captures three times for each test."""
    capture, logging = map(
        item.config.pluginmanager.get_plugin, ("capturemanager", "logging-plugin")
    )
    with (
        capture.item_capture("call", item) if capture else contextlib.nullcontext(),
        internals.catching_logs_of(logging) if logging else contextlib.nullcontext(),
    ):
        yield


def locate(item: pytest.Item) -> int:
    """Its line. For an undecorated function, this saves pytest a search of the source."""
    function = getattr(item, "obj", None)
    if type(item) is pytest.Function and type(function) is FunctionType and not vars(function):
        code = function.__code__
        if code.co_filename == str(item.path):
            path = relative(item.path, item.config.rootpath)
            vars(item).setdefault("location", (path, code.co_firstlineno - 1, item.getmodpath()))
    return (item.location[1] or 0) + 1


def _is_simple(item: pytest.Item) -> bool:
    return type(item) is pytest.Function and _OBSERVERS.isdisjoint(item.fixturenames)


def _has_conftest_hooks(config: pytest.Config) -> bool:
    implementations = internals.implementations(config, "pytest_runtest")
    return any(impl.plugin_name.endswith(".py") for impl in implementations)
