"""Which functions differ between two versions of a file. Layout and comments do not count."""

from __future__ import annotations

import ast
import builtins
from collections.abc import Callable

from pytest_aces.core.errors import AcesError
from pytest_aces.core.source import names
from pytest_aces.core.source.excerpts import one_name_each
from pytest_aces.core.source.python_file import Function, Scope, Source, header

#: These decorators do nothing but to the function itself.
_HARMLESS = {"staticmethod", "classmethod", "property"}
_BINDINGS = (ast.Import, ast.ImportFrom, ast.Assign, ast.AnnAssign)


def parse(data: bytes | None, path: str) -> Source | None:
    """Parse a file, or return None if it is missing or does not parse."""
    try:
        return None if data is None else Source.from_bytes(data, path)
    except AcesError:
        return None


def forms(
    source: Source | None, form: Callable[[ast.AST], str] = names.form
) -> dict[str, list[str]]:
    if source is None:
        return {}
    return {name: list(map(form, nodes)) for name, nodes in source.functions.items()}


def new_or_changed(
    source: Source, before: Source | None, form: Callable[[ast.AST], str] = names.form
) -> list[str]:
    """Return the functions that differ. Docstrings count only if ``form`` is ``ast.dump``."""
    old = forms(before, form)
    return [name for name, new in forms(source, form).items() if old.get(name) != new]


def edited_functions(old: Source, new: Source) -> set[str] | None:
    """Return the old functions that differ.

    None if more has changed than these, apart from new names.
    """
    taken = names.bound(*old.tree.body) | names.needed(*old.tree.body)
    if _outline(old.tree, old, taken) != _outline(new.tree, old, taken):
        return None
    before, after = forms(old, ast.dump), forms(new, ast.dump)
    return {name for name in before if before[name] != after.get(name)}


def _outline(scope: Scope, old: Source, taken: set[str], prefix: str = "") -> list[object]:
    """Return what runs at import and can matter to old code."""
    found: list[object] = []
    for node in (part for statement in scope.body for part in one_name_each(statement)):
        is_new = not prefix and bool(bound := names.bound(node)) and taken.isdisjoint(bound)
        if isinstance(node, Function):
            marks = list(map(ast.unparse, node.decorator_list))
            is_old = prefix + node.name in old.functions or not (prefix or is_new)
            found += [(node.name, marks)] if is_old or not _HARMLESS.issuperset(marks) else []
        elif isinstance(node, ast.ClassDef):
            if not is_new or node.decorator_list or node.keywords or _extends_own(node):
                inside = _outline(node, old, taken, f"{prefix}{node.name}.")
                found += [(node.name, list(map(ast.dump, header(node))), inside)]
        elif not (is_new and isinstance(node, _BINDINGS) and "*" not in names.bound(node)):
            found.append(ast.dump(node))
    return found


def _extends_own(node: ast.ClassDef) -> bool:
    """Tell whether it has a base class other than a built-in one, which may keep a registry."""
    return any(not hasattr(builtins, name) for name in names.needed(*node.bases))


def changed_bodies(old: bytes | None, new: bytes) -> set[str] | None:
    """Return the functions whose bodies differ.

    None if anything else does, or a file does not parse.
    """
    outlines, bodies = [], []
    for source in (parse(old, ""), parse(new, "")):
        if source is None:
            return None
        functions = source.functions.items()
        bodies.append({name: [ast.dump(node) for node in nodes] for name, nodes in functions})
        for node in (node for _, nodes in functions for node in nodes):
            # A docstring, and whether it is a generator, matter though the body never runs.
            yields = any(isinstance(part, ast.Yield | ast.YieldFrom) for part in ast.walk(node))
            node.body = [ast.Expr(ast.Constant(f"{ast.get_docstring(node, clean=False)} {yields}"))]
        outlines.append(ast.dump(source.tree))
    if outlines[0] != outlines[1]:
        return None
    return {name for name in bodies[0] if bodies[0][name] != bodies[1][name]}
