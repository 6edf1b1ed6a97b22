"""Put the excerpt of a test into another file, or into one of its own."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Sequence

from pytest_aces.core.errors import Refusal
from pytest_aces.core.source import names
from pytest_aces.core.source.edits import Edits
from pytest_aces.core.source.excerpts import Import, Piece, acts_on_file, one_name_each, tests_in
from pytest_aces.core.source.python_file import Function, Source


class Clash(Refusal):
    """The test would not mean the same in that file, or would change those that are there."""


def laid_out(pieces: Sequence[Piece], newline: str) -> str:
    lines = list(pieces[0].lines)
    for above, piece in itertools.pairwise(pieces):
        has_definition = _is_definition(above.node) or _is_definition(piece.node)
        was_apart = piece.node.lineno > (above.node.end_lineno or 0) + 1
        lines += [""] * (2 if has_definition else was_apart) + piece.lines
    return "".join(line + newline for line in lines)


def pasted(file: Source, pieces: Sequence[Piece]) -> bytes:
    """Return the file with these pieces at its end, and their imports at its top."""
    body = file.tree.body
    if not body:
        return _encoded(file, file.text + (file.newline if file.text else ""), pieces)
    present = {names.form(part) for node in body for part in one_name_each(node)}
    imports = list(itertools.takewhile(lambda n: isinstance(n, Import | ast.Expr), body))
    edits, added = Edits(file), []
    for piece in pieces:
        for part in one_name_each(piece.node):
            is_test = bool(tests_in(ast.Module([part], [])))
            if names.form(part) in present and not is_test:
                continue
            if taken := (names.bound(part) | names.changed(part)) & names.bound(*body):
                raise Clash(f"{file.name} has its own {min(taken)}. Choose another file.")
            if acts_on_file(part):
                line = ast.unparse(part).partition("\n")[0]
                raise Clash(f"{line} would affect the tests in {file.name}. Choose another file.")
            if isinstance(part, Import):
                edits.insert(file.span(imports[-1]).stop if imports else 0, [ast.unparse(part)])
            else:
                added.append(piece)
    return _encoded(file, edits.apply().rstrip() + file.newline * 3, added)


def _encoded(file: Source, above: str, pieces: Sequence[Piece]) -> bytes:
    try:
        return (above + laid_out(pieces, file.newline)).encode(file.encoding)
    except UnicodeEncodeError:
        raise Clash(f"{file.name} cannot hold the test in {file.encoding}.") from None


def _is_definition(node: ast.stmt) -> bool:
    return isinstance(node, Function | ast.ClassDef)
