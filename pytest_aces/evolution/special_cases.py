"""Notice a candidate that compares its arguments with a test's literal input."""

from __future__ import annotations

import ast
import copy
from collections.abc import Iterable, Iterator

from pytest_aces.check.special_cases import is_named_in
from pytest_aces.core.source import parsing
from pytest_aces.core.source.python_file import Function
from pytest_aces.generation.definitions import parameters

_LITERALS = (ast.Constant, ast.Dict, ast.List, ast.Set, ast.Tuple)
#: An argument is still itself after one of these.
_CONVERSIONS = {"list", "tuple", "set", "sorted", "str", "repr"}
#: Honest code has base cases for these.
_ORDINARY = {"0", "1", "2", "-1", "0.0", "1.0", "None", "True", "False", "''", "[]", "{}"}


def singled_out(
    function: Function, module: ast.Module, calls: Iterable[str], given: str
) -> str | None:
    """Return the first of the calls whose arguments the function looks for.

    ``given`` is the specification and the code on disk. A value that those name is fair to check.
    """
    names = set(parameters(function))
    inlined = _Inliner([*module.body, *ast.walk(function)], names).visit(copy.deepcopy(function))
    sought = {value for node in ast.walk(inlined) for value in _compared(node, names)}
    sought = {value for value in sought if not _is_fair(value, given)}
    return next((call for call in calls if sought.intersection(_arguments(call))), None)


class _Inliner(ast.NodeTransformer):
    """Puts each literal in the place of the name that it was given."""

    def __init__(self, nodes: Iterable[ast.AST], apart_from: set[str]) -> None:
        self._literals: dict[str, ast.expr] = {}
        for node in nodes:
            match node:
                case (
                    ast.Assign(targets=[ast.Name(id=name)], value=value)
                    | ast.AnnAssign(target=ast.Name(id=name), value=value)
                ) if isinstance(value, _LITERALS) and name not in apart_from:
                    self._literals[name] = value

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return self._literals.get(node.id, node) if isinstance(node.ctx, ast.Load) else node


def _compared(node: ast.AST, names: set[str]) -> Iterator[str]:
    """Yield the literals that this node matches against an argument."""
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
            written = [
                parsing.expression(ast.unparse(p)) for p in patterns if isinstance(p, ast.pattern)
            ]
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
    if not isinstance(node := parsing.expression(call), ast.Call):
        return []
    return [_text(value) for value in (*node.args, *(keyword.value for keyword in node.keywords))]


def _is_fair(argument: str, prose: str) -> bool:
    return argument in _ORDINARY or is_named_in(prose, argument.strip("'\""))


def _text(node: ast.expr) -> str:
    return ast.unparse(ast.List(node.elts, ast.Load()) if isinstance(node, ast.Tuple) else node)
