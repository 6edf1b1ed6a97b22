"""Notice a candidate that compares its arguments with a test's literal input."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Iterator

from pytest_aces.generation.definitions import parameters
from pytest_aces.pool.source import Function

#: An argument is still itself after one of these.
_CONVERSIONS = {"list", "tuple", "set", "sorted", "str", "repr"}
#: Honest code has base cases for these.
_ORDINARY = {"0", "1", "2", "-1", "0.0", "1.0", "None", "True", "False", "''", "[]", "{}"}


def singled_out(function: Function, calls: Iterable[str], given: str) -> str | None:
    """The first of the calls whose arguments the function looks for.

    ``given`` is the specification and the code on disk. A value that those name is fair to check.
    """
    prose = re.sub(r"(?m)^\s*(>>>|\.\.\.) .*", "", given)
    conditions = [set(_compared(node, set(parameters(function)))) for node in ast.walk(function)]
    for call in calls:
        arguments = _arguments(call)
        for values in filter(None, conditions):
            found = [argument for argument in arguments if argument in values]
            if any(not _is_fair(argument, prose) for argument in found):
                return call
    return None


def _compared(node: ast.AST, names: set[str]) -> Iterator[str]:
    """The literals that this node matches against an argument."""
    match node:
        case ast.Compare(left=left, ops=[ast.Eq() | ast.NotEq()], comparators=[right]):
            yield from _matched(left, [right], names)
            yield from _matched(right, [left], names)
        case ast.Compare(left=left, ops=[ast.In()], comparators=[table]):
            yield from _matched(left, _keys(table), names)
        case ast.Subscript(value=ast.Dict() as table, slice=key):
            yield from _matched(key, _keys(table), names)
        case ast.Call(func=ast.Attribute(value=ast.Dict() as table, attr="get"), args=[key, *_]):
            yield from _matched(key, _keys(table), names)
        case ast.Match(subject=subject, cases=cases):
            patterns = [p for case in cases for p in ast.walk(case.pattern)]
            written = [_parsed(ast.unparse(p)) for p in patterns if isinstance(p, ast.pattern)]
            yield from _matched(subject, filter(None, written), names)


def _matched(subject: ast.expr, literals: Iterable[ast.expr], names: set[str]) -> Iterator[str]:
    for literal in literals:
        match subject, literal:
            case ast.Name(id=name), _ if name in names:
                yield _text(literal)
            case ast.Call(func=ast.Name(id=callee), args=[inner]), _ if callee in _CONVERSIONS:
                yield from _matched(inner, [literal], names)
            case ast.Tuple(elts=subjects), ast.Tuple(elts=parts) | ast.List(elts=parts):
                for one, part in zip(subjects, parts, strict=False):
                    yield from _matched(one, [part], names)


def _keys(table: ast.expr) -> list[ast.expr]:
    if isinstance(table, ast.Dict):
        return [key for key in table.keys if key]
    return table.elts if isinstance(table, ast.List | ast.Tuple | ast.Set) else []


def _arguments(call: str) -> list[str]:
    if not isinstance(node := _parsed(call), ast.Call):
        return []
    return [_text(value) for value in (*node.args, *(keyword.value for keyword in node.keywords))]


def _is_fair(argument: str, prose: str) -> bool:
    word = re.escape(argument.strip("'\""))
    return argument in _ORDINARY or bool(re.search(rf"(?<!\w){word}(?!\w)", prose))


def _text(node: ast.expr) -> str:
    return ast.unparse(ast.List(node.elts, ast.Load()) if isinstance(node, ast.Tuple) else node)


def _parsed(text: str) -> ast.expr | None:
    try:
        return ast.parse(text, mode="eval").body
    except (SyntaxError, ValueError):
        return None
