"""What a test is made of, so that it can be recognised in another version of the project."""

from __future__ import annotations

import inspect
import sys
from typing import Any

import pytest

from pytest_aces.execution.monitor.journal import Journal
from pytest_aces.execution.monitor.own_imports import loaded_from
from pytest_aces.execution.values.describe import key_of
from pytest_aces.execution.worker import internals

#: Of one parameter. A finding quotes the place at which two rows differ, which may lie far in.
_LENGTH = 4000


def identity(item: pytest.Item, journal: Journal) -> tuple[tuple[str, ...], str]:
    """Return a test's ``Place.definitions`` and ``Place.parameters``."""
    if isinstance(item, pytest.DoctestItem):
        return (), repr([(example.source, example.want) for example in item.dtest.examples])
    if not isinstance(item, pytest.Function):
        return (), ""
    parts = [item.function, *getattr(item.cls, "__mro__", ()), *internals.fixture_functions(item)]
    found = [_definition(part, journal) for part in parts]
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    keys = {name: key_of(value, _LENGTH) or "<large>" for name, value in parameters.items()}
    written = ", ".join(f"{name}={key}" for name, key in sorted(keys.items()))
    # The same path is spelt otherwise in a copy.
    return (found[0], *filter(None, found[1:])), written.replace(journal.plan.root, "")


def _definition(part: Any, journal: Journal) -> str:
    try:
        part = part if isinstance(part, type) else inspect.unwrap(getattr(part, "__func__", part))
        if isinstance(part, type):
            path, name = loaded_from(sys.modules[part.__module__]), part.__qualname__
        else:
            path, name = part.__code__.co_filename, part.__qualname__
    except Exception:
        return ""
    # One that is made at run time is known by the function that makes it.
    is_own = path and journal.is_project_code(path)
    return f"{journal.relative(path)}::{name.partition('.<locals>')[0]}" if is_own else ""
