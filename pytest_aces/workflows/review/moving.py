"""Move a test from a pool into the user's suite, where it is plain pytest and an anchor."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from pytest_aces.source import names
from pytest_aces.source.edits import Edits
from pytest_aces.source.excerpts import (
    Import,
    Piece,
    acts_on_file,
    excerpt,
    one_name_each,
    tests_in,
    without,
)
from pytest_aces.source.python_file import Function, Source
from pytest_aces.source.test_functions import find_definition
from pytest_aces.storage.files import write_atomically
from pytest_aces.vocabulary.errors import AcesError, Refusal
from pytest_aces.vocabulary.result import JudgedTest, TargetResult
from pytest_aces.vocabulary.target import Target


class _Clash(Refusal):
    """The test would not mean the same in that file, or would change those that are there."""


def move(root: Path, result: TargetResult, test: JudgedTest, to: str | None = None) -> str:
    """Return where it went. By default that is in the pool's home, whose fixtures it had."""
    source = Source.read(root, test.path)
    function = find_definition(source, test.id)
    if function is None or function not in tests_in(source.tree):
        raise Refusal(f"{test.id} has no definition of its own in {test.path} to move.")
    pieces = excerpt(source, function)
    if any("mark.aces_generated" in line for piece in pieces for line in piece.lines):
        raise Refusal(f"Take the aces_generated marker off {test.id} first.")

    for path in [to] if to else _default_paths(result):
        try:
            if (root / path).exists():
                data = _merged(Source.read(root, path), pieces)
            else:
                data = _laid_out(pieces, source.newline).encode()
            break
        except _Clash:
            if to:
                raise
    # In this order, a failure leaves the test in both places and never in neither.
    write_atomically(root / path, data)
    _leave(root / test.path, without(source, [function]))
    return path


def _default_paths(result: TargetResult) -> Iterator[str]:
    name = Target.from_id(result.id).qualname.replace(".", "_").strip("_").lower()
    for suffix in itertools.chain([""], map("_{}".format, itertools.count(2))):
        yield str(PurePosixPath(result.home, f"test_{name}_reviewed{suffix}.py"))


def _laid_out(pieces: Sequence[Piece], newline: str) -> str:
    lines = list(pieces[0].lines)
    for above, piece in itertools.pairwise(pieces):
        has_definition = _is_definition(above.node) or _is_definition(piece.node)
        was_apart = piece.node.lineno > (above.node.end_lineno or 0) + 1
        lines += [""] * (2 if has_definition else was_apart) + piece.lines
    return "".join(line + newline for line in lines)


def _merged(file: Source, pieces: Sequence[Piece]) -> bytes:
    body = file.tree.body
    if not body:
        return _encoded(file, file.text + file.newline * bool(file.text), pieces)
    present = {names.form(part) for node in body for part in one_name_each(node)}
    imports = list(itertools.takewhile(lambda n: isinstance(n, Import | ast.Expr), body))
    edits, added = Edits(file), []
    for piece in pieces:
        for part in one_name_each(piece.node):
            is_test = bool(tests_in(ast.Module([part], [])))
            if names.form(part) in present and not is_test:
                continue
            if taken := (names.bound(part) | names.changed(part)) & names.bound(*body):
                raise _Clash(f"{file.name} has its own {min(taken)}. Choose another file.")
            if acts_on_file(part):
                line = ast.unparse(part).partition("\n")[0]
                raise _Clash(f"{line} would affect the tests in {file.name}. Choose another file.")
            if isinstance(part, Import):
                edits.insert(file.span(imports[-1]).stop if imports else 0, [ast.unparse(part)])
            else:
                added.append(piece)
    return _encoded(file, edits.apply().rstrip() + file.newline * 3, added)


def _encoded(file: Source, above: str, pieces: Sequence[Piece]) -> bytes:
    try:
        return (above + _laid_out(pieces, file.newline)).encode(file.encoding)
    except UnicodeEncodeError:
        raise _Clash(f"{file.name} cannot hold the test in {file.encoding}.") from None


def _is_definition(node: ast.stmt) -> bool:
    return isinstance(node, Function | ast.ClassDef)


def _leave(path: Path, rest: Source) -> None:
    """The file goes only when nothing but imports is left in it."""
    if not all(isinstance(node, Import) for node in rest.tree.body):
        write_atomically(path, rest.data)
        return
    try:
        path.unlink()
    except OSError as error:
        raise AcesError(f"{rest.name} cannot be deleted: {error.strerror}.") from None
