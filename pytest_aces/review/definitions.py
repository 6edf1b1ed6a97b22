"""From a test's node id to its definition."""

from __future__ import annotations

import ast
import functools
from collections.abc import Iterable
from pathlib import Path

from pytest_aces.errors import AcesError
from pytest_aces.matrix import Column
from pytest_aces.pool.source import (
    Function,
    Scope,
    Source,
    digest,
    read_bytes,
    shared_source,
    statements,
)


def qualified_name(test_id: str) -> list[str]:
    """The classes around the test and then its function, without any parameters."""
    return test_id.partition("::")[2].partition("[")[0].split("::")


def find_definition(source: Source, test_id: str) -> Function | None:
    """None for a test that is inherited, imported or made at run time."""
    return next(reversed(source.definitions(qualified_name(test_id))), None)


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
        column.id: file.get(".".join(qualified_name(column.id)), file[""])
        for column in generated
        if (file := files.get(column.path))
    }


# Many targets may share one file of tests.
@functools.lru_cache(maxsize=32)
def _digests_in(data: bytes, path: str) -> dict[str, str]:
    return digests_of(shared_source(data, path))


def digests_of(source: Source) -> dict[str, str]:
    """By qualified name. The empty name stands for the whole file."""
    spans = {"": range(len(source.lines))}
    scopes: list[tuple[str, Scope]] = [("", source.tree)]
    for prefix, scope in scopes:
        for node in statements(scope):
            if isinstance(node, Function):
                spans[prefix + node.name] = source.span(node)
            elif isinstance(node, ast.ClassDef):
                scopes.append((f"{prefix}{node.name}.", node))
    return {
        name: digest("\n".join(filter(None, (source.lines[i].strip() for i in span))).encode())
        for name, span in spans.items()
    }
