"""Make targets raise, so that each test that depends on one shows itself."""

from __future__ import annotations

import ast
from collections.abc import Iterable

from pytest_aces.core.overlay import Overlay
from pytest_aces.core.source.python_file import Function, Source
from pytest_aces.core.target import Target

#: In a process without the monitor this raises too, which the test will notice.
_TRIPWIRE = '__import__("sys").aces_monitor.trip()'


def with_tripwires(targets: Iterable[tuple[Source, Target]]) -> Overlay:
    """Return an overlay that replaces each target's body. Every line keeps its number."""
    files: dict[str, tuple[Source, list[str]]] = {}
    for source, target in targets:
        lines = files.setdefault(target.path, (source, list(source.lines)))[1]
        for node in source.resolve(target):
            _replace_body(node, lines, source.newline)
    return Overlay({path: "".join(lines).encode(s.encoding) for path, (s, lines) in files.items()})


def _replace_body(node: Function, lines: list[str], newline: str) -> None:
    assert node.end_lineno
    is_async_generator = isinstance(node, ast.AsyncFunctionDef) and any(
        isinstance(child, ast.Yield) for child in ast.walk(node)
    )
    code = _TRIPWIRE + ("; yield" if is_async_generator else "")
    first = node.body[0]
    if ast.get_docstring(node, clean=False) is not None:
        line, column, code = first.end_lineno or 0, first.end_col_offset, f"; {code}"
    elif decorators := getattr(first, "decorator_list", None):
        line, column = decorators[0].lineno, first.col_offset
    else:
        line, column = first.lineno, first.col_offset
    kept = lines[line - 1].encode()[:column].decode()
    lines[line - 1 : node.end_lineno] = [
        kept + code + newline,
        *[newline] * (node.end_lineno - line),
    ]
