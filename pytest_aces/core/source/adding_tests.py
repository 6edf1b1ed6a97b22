"""Add a suggested test to a file, in the style of that file."""

from __future__ import annotations

import ast
import io
import itertools
import textwrap
import tokenize

from pytest_aces.core.errors import Refusal
from pytest_aces.core.source import names
from pytest_aces.core.source.edits import Edits
from pytest_aces.core.source.layout import indent_unit
from pytest_aces.core.source.python_file import Function, Source, is_docstring

_METHODS = {"Eq": "assertEqual({}, {})", "Is": "assertIs({}, {})"}


def with_test(file: Source, suggestion: str) -> tuple[bytes, str]:
    """Return the file with the suggestion's imports and its test, and the test's id within the
    file.
    """
    given = Source.from_text(suggestion, "The suggested test")
    *imports, test = given.tree.body
    assert isinstance(test, Function)
    body, holder = file.tree.body, _test_case(file)
    lines = _as_method(given, test) if holder else [given.text_of(line) for line in test.body]
    text = textwrap.dedent(given.indent(test.body[0]) + "\n    ".join(lines))
    form = [names.form(line) for line in Source.from_text(text, given.name).tree.body]
    for other in itertools.chain.from_iterable(file.functions.values()):
        if len(other.body) == len(form) and list(map(names.form, other.body)) == form:
            raise Refusal(f"{file.name} has that test already, as {other.name}.")

    taken = names.bound(*(holder.body if holder else body))
    numbered = (f"{test.name}_{number}" for number in itertools.count(2))
    name = next(name for name in itertools.chain([test.name], numbered) if name not in taken)
    unit = indent_unit(file, holder or body[-1]) if body else "    "
    lines = [f"def {name}({'self' if holder else ''}):", *textwrap.indent(text, "    ").split("\n")]
    lines = [unit * (bool(holder) + _depth(line)) + line.lstrip() for line in lines]

    edits, needed = Edits(file), names.needed(*Source.from_text(text, given.name).tree.body)
    top = list(itertools.takewhile(lambda n: _is_import(n) or is_docstring(n), body))
    for node in imports:
        if names.bound(node) & needed - names.bound(*body) and not _is_starred(node, body):
            edits.insert(file.span(top[-1]).stop if top else 0, [ast.unparse(node)])
    if holder:
        edits.insert_statement(holder.body, len(holder.body), lines, is_definition=True)
    elif body:
        is_script = isinstance(body[-1], ast.If) and "__name__" in names.needed(body[-1].test)
        edits.insert_statement(body, len(body) - is_script, lines, is_definition=True)
    else:
        edits.insert_block(len(file.lines), lines, is_definition=True, before=None)
    data = edits.apply().encode(file.encoding, "backslashreplace")
    return data, f"{holder.name}::{name}" if holder else name


def with_quotes_of(file: Source, code: str) -> str:
    """Quote strings as the file does.

    ``repr`` prefers single quotes, and most formatters double.
    """
    if file.text.count("'") > file.text.replace('"""', "").count('"'):
        return code
    lines = code.split("\n")
    for token in tokenize.generate_tokens(io.StringIO(code).readline):
        (row, start), (_, end) = token.start, token.end
        if (
            token.type == tokenize.STRING
            and token.string.count("'") == 2
            and '"' not in token.string
        ):
            line = lines[row - 1]
            lines[row - 1] = line[:start] + token.string.replace("'", '"') + line[end:]
    return "\n".join(lines)


def _test_case(file: Source) -> ast.ClassDef | None:
    """Return the last unittest class, in a file that has no plain test functions."""
    if any(name.startswith("test") for name in file.functions):
        return None
    classes = [node for node in file.tree.body if isinstance(node, ast.ClassDef)]
    cases = (c for c in classes if any("TestCase" in ast.unparse(base) for base in c.bases))
    return next(reversed(list(cases)), None)


def _as_method(given: Source, test: Function) -> list[str]:
    lines = []
    for line in test.body:
        match line:
            case ast.Assert(
                ast.Compare(left, [_], [ast.Call(ast.Attribute(_, "approx"), [right])])
            ):
                lines.append(
                    f"self.assertAlmostEqual({given.text_of(left)}, {given.text_of(right)})"
                )
            case ast.Assert(ast.Compare(left, [operator], [right])):
                template = _METHODS[type(operator).__name__]
                lines.append("self." + template.format(given.text_of(left), given.text_of(right)))
            case _:
                lines.append(given.text_of(line).replace("pytest.raises", "self.assertRaises", 1))
    return lines


def _depth(line: str) -> int:
    return (len(line) - len(line.lstrip())) // 4


def _is_import(node: ast.stmt) -> bool:
    return isinstance(node, ast.Import | ast.ImportFrom)


def _is_starred(wanted: ast.stmt, body: list[ast.stmt]) -> bool:
    if not isinstance(wanted, ast.ImportFrom) or wanted.names[0].name.startswith("_"):
        return False
    return f"from {wanted.module} import *" in map(ast.unparse, filter(_is_import, body))
