"""Where names come from, for code whose imports are missing or made up."""

from __future__ import annotations

import ast
import builtins
import functools
import importlib
import importlib.util
import sys
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from pytest_aces.core.source import names

BUILTINS = frozenset({*dir(builtins), "__file__", "__class__"})

#: Models use these modules' names without importing them. An earlier module wins a shared name.
_FORGOTTEN = "collections typing functools itertools dataclasses decimal fractions heapq".split()
_WELL_KNOWN = {
    "np": "import numpy as np",
    "pd": "import pandas as pd",
    "pytest": "import pytest",
    "approx": "from pytest import approx",
    "raises": "from pytest import raises",
    "Path": "from pathlib import Path",
    "TestCase": "from unittest import TestCase",
    "mock": "from unittest import mock",
    **{name: f"from unittest.mock import {name}" for name in ("patch", "Mock", "MagicMock")},
    **{name: f"from datetime import {name}" for name in ("date", "timedelta", "timezone")},
    **{name: f"from math import {name}" for name in ("ceil", "floor", "gcd", "inf", "sqrt")},
}


def guess_import(name: str, users: Iterable[ast.AST]) -> str | None:
    """Return the import that ``users`` most likely lack."""
    attributes = {
        child.attr
        for node in users
        for child in ast.walk(node)
        if isinstance(child, ast.Attribute) and getattr(child.value, "id", None) == name
    }
    if name == "datetime" and not attributes & {"datetime", "date", "timedelta", "timezone"}:
        return "from datetime import datetime"
    if name in sys.stdlib_module_names and attributes:
        return f"import {name}"
    if name in _WELL_KNOWN:
        return _WELL_KNOWN[name]
    return next((f"from {m} import {name}" for m in _FORGOTTEN if name in _exports(m)), None)


@functools.cache
def _exports(module: str) -> set[str]:
    loaded = importlib.import_module(module)
    return {name for name in getattr(loaded, "__all__", dir(loaded)) if not name.startswith("_")}


def exists(node: ast.Import | ast.ImportFrom, root: Path, path: str) -> bool:
    """Tell whether its top-level package is installed, or lies where the file ``path`` could find
    it.
    """
    dotted = node.names[0].name if isinstance(node, ast.Import) else node.module or ""
    top = dotted.partition(".")[0]
    if isinstance(node, ast.ImportFrom) and node.level:
        return True
    folders = [root / "src", *(root / folder for folder in PurePosixPath(path).parents)]
    if any((folder / top).is_dir() or (folder / f"{top}.py").is_file() for folder in folders):
        return True
    return top in sys.modules or importlib.util.find_spec(top) is not None


def unbound(nodes: list[ast.stmt]) -> set[str]:
    """Return the global names that they use and do not define."""
    return names.needed(*nodes) - names.bound(*nodes) - BUILTINS


def sort_imports(lines: Iterable[str], own_module: str = "") -> list[str]:
    """Merge the imports, and put them in the usual three groups."""
    members: dict[str, set[str]] = {}
    for line in lines:
        head, _, member = (line, "", "") if line.endswith("*") else line.partition(" import ")
        members.setdefault(head, set()).update([member] if member else [])
    groups: list[list[str]] = [[], [], []]
    for head in sorted(members, key=lambda head: (head.startswith("from"), head)):
        top = head.split()[1].partition(".")[0]
        is_own = top in ("", own_module.partition(".")[0])
        group = 2 if is_own else top not in sys.stdlib_module_names
        tail = f" import {', '.join(sorted(members[head]))}" if members[head] else ""
        groups[group].append(head + tail)
    return "\n\n".join("\n".join(group) for group in groups if group).splitlines()
