"""Collect a pool's plainest tests without building a pytest item for each.

An item costs ten times what such a test does, and is built again for every candidate.
"""

from __future__ import annotations

import inspect
import itertools
from collections.abc import Iterable, Iterator
from functools import cached_property
from types import FunctionType, ModuleType
from typing import Any

import pytest

from pytest_aces.execution.worker import bare, internals
from pytest_aces.execution.worker.guests import PoolModule

#: Through these a plugin would see the items, or have a say in them.
_HOOKS = (
    *bare.HOOKS,
    "pytest_pycollect_makeitem",
    "pytest_generate_tests",
    "pytest_make_collect_report",
    "pytest_collectreport",
    "pytest_itemcollected",
    "pytest_collection_",
    "pytest_deselected",
    "pytest_pyfunc_call",
)
_UNUSUAL = (
    inspect.CO_GENERATOR
    | inspect.CO_COROUTINE
    | inspect.CO_ASYNC_GENERATOR
    | inspect.CO_VARARGS
    | inspect.CO_VARKEYWORDS
)


class LightTest:
    """Takes the place of a ``pytest.Function``, and builds one only when pytest has to see it."""

    def __init__(self, parent: PoolModule, name: str, function: FunctionType) -> None:
        self.parent, self.path, self.name, self.obj = parent, parent.path, name, function
        self.nodeid = f"{parent.nodeid}::{name}"

    @cached_property
    def item(self) -> pytest.Function:
        return pytest.Function.from_parent(self.parent, name=self.name, callobj=self.obj)

    def runtest(self) -> None:
        if (result := self.obj()) is not None:
            # What pytest makes of that depends on its version.
            self.item.obj = lambda: result
            self.item.runtest()


Test = pytest.Item | LightTest


def as_item(test: Test) -> pytest.Item:
    return test.item if isinstance(test, LightTest) else test


class Followers:
    """In a run of plain functions the first gets an item, and the rest follow it as light tests.

    That item shows that the file has no autouse fixture and no mark. What ``-m`` decides for it
    therefore holds for them all.
    """

    def __init__(self) -> None:
        self._of: dict[object, list[LightTest]] = {}

    def collect(self, module: PoolModule) -> Iterator[pytest.Item | pytest.Collector]:
        """In place of the module's own ``collect``."""
        followers = _followers_by_leader(module) if _is_left_alone(module) else {}
        nodes = _collect_without(module, {t.name for tests in followers.values() for t in tests})
        for name, same in itertools.groupby(nodes, lambda node: getattr(node, "originalname", "")):
            yield from (items := list(same))
            if name in followers and len(items) == 1 and bare.needs_nothing(items[0]):
                self._of[items[0]] = followers[name]
                continue
            for test in followers.get(name, ()):
                make = module.ihook.pytest_pycollect_makeitem
                yield from make(collector=module, name=test.name, obj=test.obj)

    def among(self, items: Iterable[pytest.Item]) -> Iterator[Test]:
        for item in items:
            yield item
            yield from self._of.get(item, ())


def _followers_by_leader(module: PoolModule) -> dict[str, list[LightTest]]:
    followers = {}
    members = list(vars(module.obj).items())
    for is_plain, run in itertools.groupby(members, lambda member: _is_plain(module, *member)):
        if is_plain:
            leader, *rest = run
            followers[leader[0]] = [LightTest(module, name, function) for name, function in rest]
    return followers


def _collect_without(module: PoolModule, hidden: set[str]) -> list[Any]:
    """pytest sees a copy of the module, so it does not search those names for fixtures either."""
    real = module.obj
    if hidden:
        module.obj = ModuleType(real.__name__)
        vars(module.obj).update({k: v for k, v in vars(real).items() if k not in hidden})
    try:
        return list(PoolModule.collect(module))
    finally:
        module.obj = real


def _is_left_alone(module: PoolModule) -> bool:
    config = module.config
    return not (
        config.getoption("keyword")
        or config.getoption("deselect")
        or hasattr(module.obj, "pytest_generate_tests")
        or internals.is_watched(config, _HOOKS)
    )


def _is_plain(module: PoolModule, name: str, obj: Any) -> bool:
    """A test function written in this file, with no decorator, argument, ``yield`` or ``async``."""
    if type(obj) is not FunctionType or vars(obj) or obj.__globals__ is not vars(module.obj):
        return False
    code = obj.__code__
    return (
        not (code.co_argcount or code.co_kwonlyargcount or code.co_flags & _UNUSUAL)
        and code.co_name == name
        and code.co_filename == str(module.path)
        and module.funcnamefilter(name)
        and not name.lower().startswith(("setup", "teardown"))
    )
