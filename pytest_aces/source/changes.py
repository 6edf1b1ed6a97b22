"""Which functions differ between two versions of a file. Layout and comments do not count."""

from __future__ import annotations

import ast
from collections.abc import Callable

from pytest_aces.source import names
from pytest_aces.source.python_file import Source
from pytest_aces.vocabulary.errors import AcesError


def parse(data: bytes | None, path: str) -> Source | None:
    """None for a file that is missing or does not parse."""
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
    """Docstrings do not count either, unless ``form`` is ``ast.dump``."""
    old = forms(before, form)
    return [name for name, new in forms(source, form).items() if old.get(name) != new]


def changed_bodies(old: bytes | None, new: bytes) -> set[str] | None:
    """The functions whose bodies differ. None if anything else does, or a file does not parse."""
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
