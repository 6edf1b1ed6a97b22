"""From a test's node id to its definition."""

from __future__ import annotations

import ast
import functools
import re
from collections.abc import Iterable
from pathlib import Path

from pytest_aces.source import names
from pytest_aces.source.python_file import Function, Scope, Source, shared_source
from pytest_aces.storage.files import read_bytes
from pytest_aces.vocabulary.digests import digest
from pytest_aces.vocabulary.errors import AcesError
from pytest_aces.vocabulary.matrix import Column
from pytest_aces.vocabulary.node_id import NodeId


def find_definition(source: Source, test_id: str) -> Function | None:
    """None for a test that is inherited, imported or made at run time."""
    return next(reversed(source.definitions(NodeId.parse(test_id).names)), None)


def digests(root: Path, columns: Iterable[Column]) -> dict[str, str]:
    """For each generated test. Line endings, indentation and its neighbours do not count."""
    generated = [column for column in columns if not column.anchor]
    files = {}
    for path in {column.path for column in generated}:
        try:
            files[path] = _digests_in(read_bytes(root / path, path), path)
        except AcesError:
            continue
    return {
        column.id: file.get(NodeId.parse(column.id).qualname, file[""])
        for column in generated
        if (file := files.get(column.path))
    }


# Many targets may share one file of tests.
@functools.lru_cache(maxsize=32)
def _digests_in(data: bytes, path: str) -> dict[str, str]:
    return digests_of(shared_source(data, path))


def digests_of(source: Source) -> dict[str, str]:
    """By qualified name. The empty name stands for the whole file."""
    spans = {name: source.span(nodes[-1]) for name, nodes in source.functions.items()}
    spans[""] = range(len(source.lines))
    return {
        name: digest("\n".join(filter(None, (source.lines[i].strip() for i in span))).encode())
        for name, span in spans.items()
    }


class TestTexts:
    """The project's test files, each read once."""

    __test__ = False

    def __init__(self, root: Path) -> None:
        self.source = functools.cache(functools.partial(_source, root))
        self._binders = functools.cache(_binders)
        self._texts = functools.cache(self._text)

    def function(self, test: str) -> Function | None:
        source = self.source(NodeId.parse(test).path)
        return find_definition(source, test) if source else None

    def of(self, test: str) -> str:
        """The text of the test, and of the helpers and fixtures in its file that it leads to."""
        return self._texts(NodeId.parse(test).function)

    def _text(self, test: str) -> str:
        node, source = self.function(test), self.source(NodeId.parse(test).path)
        if not (node and source):
            return ""
        classes = source.scopes(NodeId.parse(test).names[:-1])
        binders = [self._binders(scope) for scope in dict.fromkeys([source.tree, *classes])]
        found: list[ast.stmt] = [node]
        for statement in found:
            words = set(re.findall(r"\w+", _code(source, statement)))
            named = (s for scope in binders for word in words & scope.keys() for s in scope[word])
            found += sorted(set(named) - {*found, *classes}, key=lambda other: other.lineno)
        return "\n".join(_code(source, statement) for statement in found)


def _source(root: Path, path: str) -> Source | None:
    try:
        return shared_source(read_bytes(root / path, path), path) if path.endswith(".py") else None
    except AcesError:
        return None


def _code(source: Source, node: ast.stmt) -> str:
    span = source.span(node)
    return "".join(source.lines[span.start : span.stop])


def _binders(scope: Scope) -> dict[str, list[ast.stmt]]:
    found: dict[str, list[ast.stmt]] = {}
    for statement in scope.body:
        for name in names.bound(statement):
            found.setdefault(name, []).append(statement)
    return found
