"""From a test's node id to its definition."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from pathlib import Path

from pytest_aces.core.digests import digest
from pytest_aces.core.errors import AcesError
from pytest_aces.core.matrix import Column
from pytest_aces.core.node_id import NodeId
from pytest_aces.core.source.python_file import Function, Source, shared_source
from pytest_aces.core.storage.files import read_bytes


def find_definition(source: Source, test_id: str) -> Function | None:
    """Find a test's function, or None if it is inherited, imported or made at run time."""
    return next(reversed(source.definitions(NodeId.parse(test_id).names)), None)


def digests(root: Path, columns: Iterable[Column]) -> dict[str, str]:
    """Return a digest of each generated test. Line endings, margin and neighbours do not count."""
    generated = [column for column in columns if not column.anchor]
    of_patches = {c.id: digest(c.code.encode()) for c in generated if c.authors}
    generated = [column for column in generated if not column.authors]
    files = {}
    for path in {column.path for column in generated}:
        try:
            files[path] = _digests_in(read_bytes(root / path, path), path)
        except AcesError:
            continue
    return of_patches | {
        column.id: file.get(NodeId.parse(column.id).qualname, file[""])
        for column in generated
        if (file := files.get(column.path))
    }


# Many targets may share one file of tests.
@functools.lru_cache(maxsize=32)
def _digests_in(data: bytes, path: str) -> dict[str, str]:
    return digests_of(shared_source(data, path))


def digests_of(source: Source) -> dict[str, str]:
    """Return the digests by qualified name. The empty name stands for the whole file."""
    spans = {name: source.span(nodes[-1]) for name, nodes in source.functions.items()}
    spans[""] = range(len(source.lines))
    return {
        name: digest("\n".join(filter(None, (source.lines[i].strip() for i in span))).encode())
        for name, span in spans.items()
    }
