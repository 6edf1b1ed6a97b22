"""Take one test out of its file: what it needs to run elsewhere, and what it leaves behind."""

from __future__ import annotations

import ast
import copy
import itertools
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from pytest_aces.core.source import layout, names
from pytest_aces.core.source.edits import Edits
from pytest_aces.core.source.python_file import Function, Scope, Source, statements

Import = ast.Import | ast.ImportFrom
#: pytest looks for names that start like this, though no test mentions them.
_FOUND_BY_PYTEST = ("pytestmark", "pytest_", "setup", "teardown", "setUp", "tearDown")


@dataclass(frozen=True)
class Piece:
    """One statement at the top of a file."""

    node: ast.stmt
    #: With the comments above it, and without line endings.
    lines: list[str]


def excerpt(source: Source, tests: Collection[Function]) -> list[Piece]:
    """Return the tests or their classes, and the imports, fixtures and helpers they
    need, in order.
    """
    rest = without(source, [other for other in tests_in(source.tree) if other not in tests])
    body = rest.tree.body
    kept = {node for node in body if acts_on_file(node) or tests_in(ast.Module([node], []))}
    while True:
        wanted = {name for node in kept for name in _wanted_by(node)}
        needed = {node for node in body if wanted & (names.bound(node) | names.changed(node))}
        if needed <= kept:
            return [_piece(rest, node, wanted) for node in body if node in kept]
        kept |= needed


def without(source: Source, tests: Sequence[Function]) -> Source:
    edits = Edits(source)
    for parent, field in itertools.product(ast.walk(source.tree), ("body", "orelse", "finalbody")):
        if isinstance(body := getattr(parent, field, None), list):
            for node in (node for node in body if node in tests):
                is_emptied = parent is not source.tree and all(other in tests for other in body)
                filler = [source.indent(node) + "pass"] if is_emptied and node is body[-1] else []
                edits.replace(_extent(source, node, body), filler)
    return Source.from_text(edits.apply().rstrip() + source.newline, source.name, source.encoding)


def tests_in(scope: Scope) -> list[Function]:
    found = []
    for node in statements(scope):
        if isinstance(node, ast.ClassDef):
            found += tests_in(node)
        elif isinstance(node, Function) and node.name.startswith("test") and not _fixture(node):
            found.append(node)
    return found


def acts_on_file(node: ast.stmt) -> bool:
    """Tell whether it may matter to any test in its file, also one that never mentions it."""
    match node:
        case ast.ImportFrom(module="__future__") | ast.ImportFrom(names=[ast.alias(name="*")]):
            return True
        case ast.Expr(value=ast.Constant()):
            return False
        case ast.Expr():
            return True
    # A fixture with these is not asked for by the name of its function.
    keywords = {keyword.arg for keyword in getattr(_fixture(node), "keywords", ())}
    is_found = any(name.startswith(_FOUND_BY_PYTEST) for name in names.bound(node))
    return is_found or bool(keywords & {"autouse", "name"})


def _fixture(node: ast.stmt) -> ast.expr | None:
    decorators = getattr(node, "decorator_list", ())
    return next(
        (d for d in decorators if "fixture" in ast.unparse(d).split("(")[0].split(".")), None
    )


def _wanted_by(node: ast.stmt) -> Iterator[str]:
    """Yield the names that it needs. A fixture is named by an argument, or by a string."""
    yield from names.needed(node)
    for part in ast.walk(node):
        match part:
            case ast.arg(arg=name) | ast.Constant(value=str(name)):
                yield name


def _piece(source: Source, node: ast.stmt, wanted: set[str]) -> Piece:
    is_verbatim = not layout.shares_line(source, node)
    if isinstance(node, Import) and not acts_on_file(node) and names.bound(node) - wanted:
        node, is_verbatim = copy.copy(node), False
        node.names = [alias for alias in node.names if names.alias_name(alias) in wanted]
    if not is_verbatim:
        return Piece(node, ast.unparse(node).split("\n"))
    extent = _extent(source, node, source.tree.body)
    return Piece(node, [source.lines[index].rstrip("\r\n") for index in extent])


def _extent(source: Source, node: ast.stmt, body: list[ast.stmt]) -> range:
    place = body.index(node)
    start = source.start_with_comments(node, body[place - 1] if place else None)
    return range(start, source.span(node).stop)


def one_name_each(node: ast.stmt) -> Iterator[ast.stmt]:
    if not isinstance(node, Import):
        yield node
        return
    for alias in node.names:
        single = copy.copy(node)
        single.names = [alias]
        yield single
