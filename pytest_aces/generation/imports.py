"""Where names come from, for code whose imports are missing or made up."""

from __future__ import annotations

import ast
import builtins
import functools
import importlib
import importlib.util
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

from pytest_aces.core.source import names, project

BUILTINS = frozenset({*dir(builtins), "__file__", "__class__"})

_SOURCE_FOLDERS = ("src", "lib")
_IMPORT = re.compile(r"(?m)^[ \t]*(?:from|import)\s+(\w[\w.]*)(?:\s+import\s+(\([^)]*\)|.*))?")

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


def module_name(root: Path, path: str) -> str:
    """Name the module as the project's tests import it, or else as its other files do or its
    folders suggest.
    """
    parts = PurePosixPath(path.removesuffix(".py").removesuffix("/__init__")).parts
    top = len(parts) - 1
    while top and root.joinpath(*parts[:top], "__init__.py").exists():
        top -= 1
    # A name starts outside any package, unless that is a source folder with a stray __init__.py.
    is_in_package = top < len(parts) - 1 or path.endswith("/__init__.py")
    top += parts[top] in _SOURCE_FOLDERS and top + 1 < len(parts)
    options = [parts[start:] for start in range(top + 1)]
    usable = [".".join(option) for option in options if all(map(str.isidentifier, option))]
    if len(usable) < 2:
        return ".".join(options[-1])
    # A test may import only the package, and reach the module through that.
    tests, others = Counter[str](), Counter[str]()
    for file, module, members in _imports(root):
        seen = tests if project.is_test_side(file) else others
        seen.update({module, *(f"{module}.{member}" for member in members)}.intersection(usable))
        seen.update(name for name in usable if name.partition(".")[0] == module.partition(".")[0])
    if tests or others:
        return (tests or others).most_common(1)[0][0]
    return usable[-1] if is_in_package else usable[0].rpartition("src.")[2]


def public_module(root: Path, module: str, name: str) -> str:
    """Return the module, or the package above it that the tests import this name from."""
    found = Counter(
        other
        for file, other, members in _imports(root)
        if name in members and f"{module}.".startswith(f"{other}.") and project.is_test_side(file)
    )
    return max(found, key=found.__getitem__, default=module)


def _imports(root: Path) -> Iterator[tuple[str, str, list[str]]]:
    """Yield each absolute import of the project: its file, its module, and the names
    that it takes.
    """
    for file in project.own_files(root):
        if file.suffix == ".py" and file.is_file():
            for module, members in _IMPORT.findall(file.read_text("utf-8", "replace")):
                yield file.relative_to(root).as_posix(), module, re.findall(r"\w+", members)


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
