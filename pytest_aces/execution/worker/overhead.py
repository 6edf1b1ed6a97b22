"""Spare a worker the parts of pytest that only serve a person watching.

For a small test these cost several times the test itself. The run protocol and every plugin
that can affect an outcome stay as they are.
"""

from __future__ import annotations

import functools
from pathlib import Path
from types import FunctionType
from typing import Any

import pytest

from pytest_aces.execution.monitor.unpatched import os

#: These remember failures for the next run, or print the stack of a test that hangs.
_BYSTANDERS = ("lfplugin", "nfplugin", "faulthandler")


class _Unhooked:
    """Stands in for a plugin that others look up by name, without hearing any hook."""

    def __init__(self, plugin: object) -> None:
        self.__dict__["_plugin"] = plugin

    def __getattr__(self, name: str) -> Any:
        return getattr(self._plugin, name)

    def __setattr__(self, name: str, value: object) -> None:
        setattr(self._plugin, name, value)


def dismiss_bystanders(config: pytest.Config) -> None:
    for name in ("terminalreporter", *_BYSTANDERS):
        if plugin := config.pluginmanager.get_plugin(name):
            config.pluginmanager.unregister(plugin)
            config.pluginmanager.register(_Unhooked(plugin), name)


@functools.cache
def relative(path: Path, root: Path) -> str:
    return os.path.relpath(path, root).replace(os.sep, "/")


def remember_hooks(session: pytest.Session) -> None:
    """Call once all is collected, when no more conftests can turn up."""
    session.gethookproxy = functools.cache(session.gethookproxy)  # type: ignore[method-assign,assignment]


def locate(item: pytest.Item) -> int:
    """Return its line. For an undecorated function, this saves pytest a search of the source."""
    function = getattr(item, "obj", None)
    if type(item) is pytest.Function and type(function) is FunctionType and not vars(function):
        code = function.__code__
        if code.co_filename == str(item.path):
            path = relative(item.path, item.config.rootpath)
            vars(item).setdefault("location", (path, code.co_firstlineno - 1, item.getmodpath()))
    return (item.location[1] or 0) + 1
