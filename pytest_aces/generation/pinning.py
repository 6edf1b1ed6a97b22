"""Write, with no model, the test that a call gives a value."""

from __future__ import annotations

import ast

from pytest_aces.core.matrix import Value
from pytest_aces.core.source import parsing
from pytest_aces.execution.values.literals import expression, literal
from pytest_aces.generation.backend import Reply
from pytest_aces.generation.context import Context, fenced
from pytest_aces.generation.suites import read_tests
from pytest_aces.witnesses.writer import assertion, raising


def pinning_test(context: Context, call: str, value: Value, name: str) -> str | None:
    """Return the text of a test file. None if the call or the value cannot be written as code."""
    if not _is_whole_expression(call) or not _is_whole_expression(value.text):
        return None
    call, text = awaited(context, call), value.text
    if text.startswith("iter("):
        call, text = f"list({call})", text[len("iter(") : -1]
    # A rival that is right may round in another way.
    if [type(found) for found in literal(expression(text))] == [float]:
        text = f"pytest.approx({text})"
    lines = raising(call, text) if value.raised else [assertion(call, text)]
    check = "\n    ".join(lines)
    # Reading it as a reply finds the imports that it needs, or that there are none to find.
    suite = read_tests(Reply(fenced(f"def {name}():\n    {check}\n")), context)
    return suite.render() if suite.tests else None


def awaited(context: Context, call: str) -> str:
    return f"asyncio.run({call})" if isinstance(context.function, ast.AsyncFunctionDef) else call


def _is_whole_expression(text: str) -> bool:
    """Tell whether it can be written as code.

    A long value is cut, and an object's may be no Python.
    """
    if (tree := parsing.expression(text)) is None:
        return False
    is_cut = any(isinstance(node, ast.Constant) and node.value is ... for node in ast.walk(tree))
    return not is_cut and not text.endswith("...")
