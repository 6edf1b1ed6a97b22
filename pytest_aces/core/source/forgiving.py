"""Let a file of tests be imported though some names are missing, so that its other tests run."""

from __future__ import annotations

import ast
from collections.abc import Collection, Mapping
from types import MappingProxyType

from pytest_aces.core.overlay import Overlay
from pytest_aces.core.source import names
from pytest_aces.core.source.excerpts import one_name_each
from pytest_aces.core.source.python_file import Source
from pytest_aces.core.source.versions import Version


def with_forgiving_imports(
    version: Version,
    files: Collection[str],
    counterparts: Mapping[str, Source | None] = MappingProxyType({}),
) -> Overlay:
    """Return the files with each import at their top allowed to fail. Lines keep their numbers.

    A name that has moved is imported as the file's counterpart in the other version does it.
    """
    sources = filter(None, map(version.source, files))
    return Overlay({s.name: _forgiving(s, counterparts.get(s.name)) for s in sources})


def _forgiving(source: Source, counterpart: Source | None) -> bytes:
    text, ours = source.text, _imports(source)
    theirs = [one for node in _imports(counterpart) for one in one_name_each(node)]
    unknown = names.bound(*theirs) - names.bound(*ours)
    for node in reversed(ours):
        start, end = source.offsets(node)
        wanted = names.bound(node) | (unknown if node is ours[0] else set())
        # Its own import comes last, and so wins where it works.
        singles = [*(one for one in theirs if names.bound(one) & wanted), *one_name_each(node)]
        attempts = "".join(
            f"try: {ast.unparse(one)}\nexcept ImportError: pass\n" for one in singles
        )
        padding = source.newline * ((node.end_lineno or 0) - node.lineno)
        text = f"{text[:start]}exec({attempts!a}, globals(){padding}){text[end:]}"
    return text.encode(source.encoding)


def _imports(source: Source | None) -> list[ast.stmt]:
    body = source.tree.body if source else []
    found = (node for node in body if isinstance(node, ast.Import | ast.ImportFrom))
    return [node for node in found if "__future__" not in ast.unparse(node)]
