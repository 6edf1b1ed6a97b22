"""Add a suggested test to a file, in the style of that file."""

from __future__ import annotations

import ast
import io
import itertools
import tokenize
from collections.abc import Sequence

from pytest_aces.core.errors import Refusal
from pytest_aces.core.source import names
from pytest_aces.core.source.edits import Edits
from pytest_aces.core.source.layout import indent_unit
from pytest_aces.core.source.python_file import Function, Source, is_docstring


def with_test(file: Source, suggestion: str) -> tuple[bytes, str]:
    """Return the file with the suggestion added, and the test's id within the file.

    A suggestion is imports, and then a function, or the classes of the file around a method.
    """
    _, _, test = _parts(Source.from_text(suggestion, "The suggested test"))
    form = list(map(names.form, test.body))
    for other in itertools.chain.from_iterable(file.functions.values()):
        if len(other.body) == len(form) and list(map(names.form, other.body)) == form:
            raise Refusal(f"{file.name} has that test already, as {other.name}.")
    data, (name,) = with_tests(file, [suggestion])
    return data, name


def with_tests(file: Source, suggestions: Sequence[str]) -> tuple[bytes, list[str]]:
    """Return the file with all of them added, each under a name of its own."""
    edits, body, ids = Edits(file), file.tree.body, list[str]()
    imports, bound = dict[str, None](), names.bound(*body)
    taken, blocks = {name.rpartition(".")[2] for name in file.functions} | bound, []
    for given in (Source.from_text(text, "The suggested test") for text in suggestions):
        needs, classes, test = _parts(given)
        if not (scopes := file.scopes(classes)):
            raise Refusal(f"{file.name} no longer has the class {classes[-1]}.")
        numbered = (f"{test.name}_{number}" for number in itertools.count(2))
        taken.add(name := next(n for n in itertools.chain([test.name], numbered) if n not in taken))
        ids.append("::".join([*classes, name]))
        wanted = (n for n in needs if names.bound(n) - bound and not _is_starred(n, body))
        imports |= dict.fromkeys(map(ast.unparse, wanted))
        scope = scopes[-1]
        unit = (
            indent_unit(file, scope if isinstance(scope, ast.ClassDef) else body[-1])
            if body
            else "    "
        )
        text = "".join(given.lines[index] for index in given.span(test))
        lines = text.replace(f"def {test.name}(", f"def {name}(", 1).rstrip("\n").split("\n")
        blocks.append((scope, [unit * _depth(line) + line.lstrip() for line in lines]))

    top = list(itertools.takewhile(lambda n: _is_import(n) or is_docstring(n), body))
    edits.insert(file.span(top[-1]).stop if top else 0, list(imports))
    # A class may end where the file does, and then its methods have to come first.
    for scope, lines in sorted(blocks, key=lambda block: -getattr(block[0], "col_offset", -1)):
        if scope.body:
            last = scope.body[-1]
            is_script = isinstance(last, ast.If) and "__name__" in names.needed(last.test)
            edits.insert_statement(
                scope.body, len(scope.body) - is_script, lines, is_definition=True
            )
        else:
            edits.insert_block(len(file.lines), lines, is_definition=True, before=None)
    return edits.apply().encode(file.encoding, "backslashreplace"), ids


def _parts(suggestion: Source) -> tuple[list[ast.stmt], list[str], Function]:
    *imports, test = suggestion.tree.body or [ast.Pass()]
    classes = []
    while isinstance(test, ast.ClassDef):
        classes.append(test.name)
        test = test.body[-1]
    if not isinstance(test, Function):
        raise Refusal("The suggested test holds no function.")
    return imports, classes, test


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


def _depth(line: str) -> int:
    return (len(line) - len(line.lstrip())) // 4


def _is_import(node: ast.stmt) -> bool:
    return isinstance(node, ast.Import | ast.ImportFrom)


def _is_starred(wanted: ast.stmt, body: list[ast.stmt]) -> bool:
    if not isinstance(wanted, ast.ImportFrom) or wanted.names[0].name.startswith("_"):
        return False
    return f"from {wanted.module} import *" in map(ast.unparse, filter(_is_import, body))
