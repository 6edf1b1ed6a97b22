"""Correct the value that a test expects. Where the place is in doubt, there is no correction."""

from __future__ import annotations

import ast
import copy
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from pytest_aces.core.errors import AcesError
from pytest_aces.core.result import JudgedTest
from pytest_aces.core.source.digests_of_tests import find_definition
from pytest_aces.core.source.python_file import Function, Source
from pytest_aces.core.wording import shortened
from pytest_aces.execution.values.literals import expression, input_in, input_of, literal

Bindings = Mapping[str, ast.expr]


@dataclass(frozen=True)
class Correction:
    """Put ``text`` in place of ``old[start:end]``."""

    start: int
    end: int
    text: str

    def apply(self, old: str) -> str:
        return old[: self.start] + self.text + old[self.end :]


def correction(text: str, test: JudgedTest) -> Correction | None:
    """Correct ``assert target(...) == literal``, also by way of variables and ``parametrize``."""
    body = text.removeprefix("\ufeff")
    try:
        source = Source.from_text(body, test.path)
    except AcesError:
        return None
    if not (function := find_definition(source, test.id)):
        return None
    checks = [
        node
        for node in ast.walk(function)
        if isinstance(node, ast.Assert) and test.statement in (None, _one_line(source, node))
    ]
    found = {
        node: value
        for case in _cases(function)
        for check in checks
        for node, value in _corrections(function, check, case, test.supported)
    }
    if len(found) != 1:
        return None
    ((node, value),) = found.items()
    start, end = (len(text) - len(body) + offset for offset in source.offsets(node))
    if text[start] == '"' and value[0] == "'" and not {'"', "\\"} & set(value):
        value = f'"{value[1:-1]}"'
    return Correction(start, end, value)


def _corrections(
    function: Function, check: ast.Assert, case: Bindings, supported: Mapping[str, str]
) -> Iterator[tuple[ast.expr, str]]:
    match check.test:
        case ast.Compare(left, [ast.Eq() | ast.Is() as operator], [right]):
            pass
        case _:
            return
    bindings = {**case, **_assignments(function)}
    for actual, written in ((left, right), (right, left)):
        value = _supported_value(function, _resolve(actual, bindings), bindings, supported)
        if isinstance(written, ast.Call) and _name(written) == "approx" and written.args:
            written = written.args[0]
        expected = _resolve(written, bindings)
        old, new = literal(expected), literal(expression(value))
        can_compare = isinstance(operator, ast.Eq) or value in ("True", "False", "None")
        is_own = not _is_shared(function, written) and (not case or expected in case.values())
        if old and new and old != new and can_compare and is_own:
            yield expected, value


def _supported_value(
    function: Function, call: ast.expr, bindings: Bindings, supported: Mapping[str, str]
) -> str:
    names = {text.partition("(")[0].rpartition(".")[2] for text in supported}
    if not isinstance(call, ast.Call) or _name(call) not in names:
        return ""
    resolved = copy.copy(call)
    resolved.args = [_resolve(arg, bindings) for arg in call.args]
    resolved.keywords = [ast.keyword(k.arg, _resolve(k.value, bindings)) for k in call.keywords]
    by_input = {input_in(text): value for text, value in supported.items()}
    if (arguments := input_of(resolved)) and None not in by_input:
        return by_input.get(arguments, "")
    # The arguments say nothing, so this must be the test's one and only call.
    calls = [n for n in ast.walk(function) if isinstance(n, ast.Call) and _name(n) in names]
    is_only = len(calls) == len(supported) == 1 and not _parametrizations(function)
    return next(iter(supported.values())) if is_only else ""


def _cases(function: Function) -> Iterator[Bindings]:
    """Yield what the parameters stand for in each case.

    Stacked decorators share values, so give none.
    """
    match _parametrizations(function):
        case []:
            yield {}
        case [ast.Call(args=[header, ast.List(rows) | ast.Tuple(rows), *_])]:
            (names,) = literal(header) or [""]
            names = names.replace(",", " ").split() if isinstance(names, str) else names
            for row in rows:
                match row:
                    case ast.Tuple(items) | ast.List(items) | ast.Call(args=items):
                        if isinstance(names, list | tuple) and len(items) == len(names) > 1:
                            yield dict(zip(map(str, names), items, strict=True))


def _parametrizations(function: Function) -> list[ast.Call]:
    calls = (node for node in function.decorator_list if isinstance(node, ast.Call))
    return [call for call in calls if _name(call) == "parametrize"]


def _assignments(function: Function) -> Bindings:
    """Return the variables that are set just once."""
    stores = _mentions(function, ast.Store)
    found = {}
    for node in ast.walk(function):
        match node:
            case ast.Assign([ast.Name(name)], value) if stores[name] == 1:
                found[name] = value
    return found


def _is_shared(function: Function, node: ast.expr) -> bool:
    """Tell whether it is a variable with other uses, which a correction would change too."""
    messages = (n.msg for n in ast.walk(function) if isinstance(n, ast.Assert) and n.msg)
    uses = _mentions(function, ast.Load) - sum(
        (_mentions(m, ast.Load) for m in messages), Counter()
    )
    return isinstance(node, ast.Name) and uses[node.id] > 1


def _mentions(tree: ast.AST, kind: type[ast.expr_context]) -> Counter[str]:
    names = (node for node in ast.walk(tree) if isinstance(node, ast.Name))
    return Counter(name.id for name in names if isinstance(name.ctx, kind))


def _resolve(node: ast.expr, bindings: Bindings) -> ast.expr:
    return bindings.get(node.id, node) if isinstance(node, ast.Name) else node


def _name(call: ast.Call) -> str:
    match call.func:
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return name
    return ""


def _one_line(source: Source, node: ast.stmt) -> str:
    """Return the statement as ``JudgedTest.statement`` has it."""
    lines = source.lines[node.lineno - 1 : node.end_lineno]
    return shortened(" ".join(line.strip() for line in lines), 200)
