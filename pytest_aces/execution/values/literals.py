"""Values and calls that can be written down, and read back without running anything."""

from __future__ import annotations

import ast
import contextlib
import functools
from typing import Any

from pytest_aces.core.errors import AcesError
from pytest_aces.core.matrix import Value
from pytest_aces.core.source.examples import examples_in
from pytest_aces.core.source.python_file import check_syntax
from pytest_aces.execution.values import describe, inputs


def expression(text: str) -> ast.expr | None:
    try:
        match check_syntax(text.strip(), "", parse_only=True).body:
            case [ast.Expr(value=node)]:
                return node
    except AcesError:
        pass
    return None


def literal(node: ast.expr | None) -> list[Any]:
    """Return a list of its one value, or an empty list if it is no literal."""
    if node is None or any(getattr(part, "value", None) is ... for part in ast.walk(node)):
        return []  # A text that was cut short may end in dots.
    try:
        return [ast.literal_eval(node)]
    except (ValueError, TypeError, RecursionError):
        return []


def input_of(call: ast.expr | None) -> str | None:
    """Return the arguments as ``values.inputs`` encodes them, if they are all literals."""
    if not isinstance(call, ast.Call):
        return None
    args = [literal(node) for node in call.args]
    kwargs = {keyword.arg or "": literal(keyword.value) for keyword in call.keywords}
    if not all([*args, *kwargs.values()]) or "" in kwargs:
        return None
    encoded = inputs.dump([arg for (arg,) in args], {name: arg for name, (arg,) in kwargs.items()})
    return encoded if inputs.is_replayable(encoded) else None


@functools.lru_cache(maxsize=1024)
def input_in(call: str) -> str | None:
    return input_of(expression(call))


def callee(call: str) -> str:
    """Return the name that is called, such as ``total`` for ``Cart.total(2)``."""
    return call.partition("(")[0].strip().rpartition(".")[2]


def parse_value(text: str) -> Value:
    """Read a value as typed: a Python literal, or ``raises`` and the name of an exception."""
    match text.split():
        case [verb, name] if verb.lower() in ("raise", "raises"):
            name = name.removesuffix("()").rpartition(".")[2]
            if name.isidentifier():
                return Value(f"raise {name}", name, raised=True)
    for value in literal(expression(text)):
        if described := describe.returned(value):
            return Value(**described)
    raise AcesError(
        f"{text.strip()!r} is no value. "
        "Write a Python literal, such as 2.5 or 'text', or: raises ValueError"
    )


def documented_values(docstring: str, name: str) -> dict[str, Value]:
    """Return what the examples in the prose say, by input. One with two values says nothing."""
    said: dict[str, set[Value]] = {}
    for call, text in examples_in(docstring, name):
        if encoded := input_in(call):
            with contextlib.suppress(AcesError):
                said.setdefault(encoded, set()).add(parse_value(text))
    return {encoded: values.pop() for encoded, values in said.items() if len(values) == 1}
