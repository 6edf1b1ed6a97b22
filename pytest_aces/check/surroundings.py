"""What bears on a test that never names it: hooks, settings, and what a file does at import."""

from __future__ import annotations

import ast

from pytest_aces.check.change import SETTINGS, Change
from pytest_aces.core.source import names
from pytest_aces.core.source.python_file import Function, Source, is_docstring


def changed_surroundings(change: Change) -> list[str]:
    """Return the files of the tests in which the change adds any of that."""
    return [
        path
        for path in sorted(change.tests.files)
        if path in SETTINGS
        or _effects(change.now.source(path)) - _effects(change.base.source(change.origin(path)))
    ]


def _effects(source: Source | None) -> set[str]:
    is_conftest = bool(source and source.name.endswith("conftest.py"))
    body = source.tree.body if source else []
    return {names.form(node) for node in body if _has_effect(node, is_conftest=is_conftest)}


def _has_effect(node: ast.stmt, *, is_conftest: bool) -> bool:
    match node:
        case ast.Import() | ast.ImportFrom() | ast.ClassDef():
            return False
        case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value):
            calls = (isinstance(child, ast.Call) for child in ast.walk(value or node))
            return name == "pytest_plugins" or (is_conftest and any(calls))
        case ast.If(ast.Compare(ast.Name("__name__")) | ast.Name("TYPE_CHECKING")):
            return False
    return node.name.startswith("pytest_") if isinstance(node, Function) else not is_docstring(node)
