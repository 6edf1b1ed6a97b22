"""Split a test into one for each assertion, so that a wrong one does not condemn the others."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from pytest_aces.core.source import names
from pytest_aces.core.source.python_file import Function
from pytest_aces.generation.definitions import UNIT, Parts, code_of, parameters

_CHECKING_CALL = re.compile(r"assert|raises$|warns$|fail$")
_COMPARING_METHOD = re.compile(r"assert(?!Raises|Warns|Logs)[A-Z]")
_FLOW = (ast.Return, ast.Yield, ast.YieldFrom, ast.Global, ast.Nonlocal)
#: These change nothing, unless they exhaust an iterator.
_HARMLESS_CALLS = frozenset("abs approx float int isinstance len round str type".split())


def is_check(node: ast.AST) -> bool:
    return any(
        isinstance(child, ast.Assert) or _CHECKING_CALL.match(_callee(child))
        for child in ast.walk(node)
    )


def split(
    test: Function, parts: Parts, *, indent: str, target: str, shared: set[str]
) -> Iterator[list[str]]:
    """Yield the bodies of the tests that together check what ``test`` does.

    Each has one assertion and what leads up to it. Where an earlier assertion may change what it
    sees, as ``assert stack.pop() == 1`` does, its calls stay but their results go unchecked.
    ``shared`` names the globals that may hold state.
    """
    steps = list(zip(code_of(test), parts.statements, strict=True))
    checks = [index for index, (node, _) in enumerate(steps) if is_check(node)]
    after = [node for node, _ in steps[checks[-1] + 1 :]] if checks else []
    cleans_up = not all(_is_print(node) or _only_binds(node) for node in after)
    if len(checks) < 2 or cleans_up or any(isinstance(n, _FLOW) for n in ast.walk(test)):
        yield parts.body
        return
    variables = [node for node in test.body if not _is_constant(node)]
    state = shared | names.bound(*variables) | set(parameters(test))
    for index in checks:
        kept = _lead_up(steps[: index + 1], state, indent + UNIT)
        # Through a fixture or a mock, a call can reach an assertion with no name in common.
        if _has_fixtures(test) or not re.search(rf"\b{target}\b", "\n".join(kept)):
            kept = _lead_up(steps[: index + 1], None, indent + UNIT)
        yield kept


def _lead_up(
    steps: list[tuple[ast.stmt, list[str]]], state: set[str] | None, indent: str
) -> list[str]:
    """Return the last step and those that may bear on it through ``state``.

    None keeps every call.
    """
    *earlier, (last, lines) = steps
    live = names.needed(last)
    aliases = [names.needed(n) for n, _ in earlier if _only_binds(n) and not any(_calls(n))]
    for node, own_lines in reversed(earlier):
        bound = names.bound(node)
        seen = live.union(*(group for group in aliases if group & live))
        effects = [c for c in _calls(node) if state is None or names.needed(c) & seen & state]
        if _is_print(node):
            continue
        if _is_comparison(node) and not bound:
            lines = [indent + ast.unparse(call) for call in effects] + lines
            live |= names.needed(*effects)
        elif effects or bound & live or not (is_check(node) or _only_binds(node)):
            lines = own_lines + lines
            live = live - bound | _read(node) if _only_binds(node) else live | names.needed(node)
    return lines


def _calls(node: ast.AST) -> Iterator[ast.expr]:
    """Yield the outermost expressions in it that may have an effect."""
    if isinstance(node, ast.Call) and _callee(node) not in _HARMLESS_CALLS:
        if not _COMPARING_METHOD.match(_callee(node)):
            yield node
            return
    elif isinstance(node, ast.Await) or hasattr(node, "generators"):
        assert isinstance(node, ast.expr)
        if any(isinstance(child, ast.Call | ast.Await) for child in ast.walk(node)):
            yield node
        return
    children = [node.test] if isinstance(node, ast.Assert) else ast.iter_child_nodes(node)
    for child in children:
        yield from _calls(child)


def _callee(node: ast.AST) -> str:
    match node:
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)):
            return name
    return ""


def _read(node: ast.stmt) -> set[str]:
    return {name.id for name in names.outer_references(node) if isinstance(name.ctx, ast.Load)}


def _only_binds(node: ast.stmt) -> bool:
    return isinstance(node, ast.Assign | ast.AnnAssign) and not names.changed(node)


def _is_constant(node: ast.stmt) -> bool:
    return isinstance(node, ast.Assign) and isinstance(node.value, ast.Constant)


def _is_comparison(node: ast.stmt) -> bool:
    is_call = isinstance(node, ast.Expr) and _COMPARING_METHOD.match(_callee(node.value))
    return isinstance(node, ast.Assert) or bool(is_call)


def _is_print(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and _callee(node.value) == "print"


def _has_fixtures(test: Function) -> bool:
    marks = " ".join(map(ast.unparse, test.decorator_list))
    given = {*re.findall(r"\w+", marks)} if "parametrize" in marks else set()
    return bool(set(parameters(test)) - given - {"self"})
