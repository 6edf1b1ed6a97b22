"""Where a judged test is now, and whether it is still as it was judged."""

from __future__ import annotations

import functools

from lsprotocol import types

from lsp_server.document import Document
from pytest_aces.core.node_id import NodeId
from pytest_aces.core.result import JudgedTest
from pytest_aces.core.source.digests_of_tests import digests_of


def function_name(test: JudgedTest) -> str:
    """Return the test function's name, or nothing for a file that could not be collected."""
    return NodeId.parse(test.id).qualname


def has_changed(document: Document, test: JudgedTest) -> bool:
    if test.digest is None:
        # The file did not parse when it was judged.
        return document.parses
    now, name = digests(document), function_name(test)
    return document.is_being_typed_in(name) or now.get(name, now[""]) != test.digest


def locate(document: Document, test: JudgedTest) -> types.Range | None:
    """Return the statement that fails, or else the test's name. None if the test is gone."""
    name = function_name(test)
    nodes = document.definitions(name)
    if has_changed(document, test):
        return document.name_range(name)
    if not nodes:
        return document.line_range((test.failure_line or test.line) - 1) if document.text else None
    if test.failure_line:
        # pytest counts a test's line from its first decorator, as the span does.
        span = document.source.span(nodes[-1])
        if (line := span.start + test.failure_line - test.line) in span:
            return document.line_range(line)
    return document.name_range(name)


@functools.lru_cache(maxsize=32)
def digests(document: Document) -> dict[str, str]:
    return digests_of(document.source)
