"""Note which of the project's functions run, and on request which of their statements.

Each function is compiled with one look-up at its start. Unlike a trace function, that costs almost
nothing in a hot loop, and works in threads and subprocesses and beside coverage.py or a debugger.

A trace function takes over where look-ups will not do: in a module that another library's loader
compiles, and for tests that they upset, as they do a compiler that reads bytecode.
"""

from __future__ import annotations

import ast
import builtins
import sys
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator
from inspect import CO_OPTIMIZED, getattr_static
from types import FrameType, FunctionType
from typing import Any

from pytest_aces.core.source.project import is_test_side
from pytest_aces.core.source.python_file import (
    Function,
    functions_in,
    is_docstring,
    statements_within,
)
from pytest_aces.core.target import Target
from pytest_aces.execution.monitor.journal import Journal
from pytest_aces.execution.monitor.unpatched import os

LOOK_UPS = "__aces_ran__"


class Tracer:
    def __init__(self, journal: Journal) -> None:
        self._journal, self._detailed = journal, journal.plan.statements_of
        self._files = {Target.from_id(function).path for function in self._detailed}
        #: The process that calls ``flush``. Any other reports each function as it first runs.
        self.flushed_in = 0
        tracer = self

        class Ran(dict[str, None]):
            def __missing__(self, key: str) -> None:
                self[key] = None
                if os.getpid() != tracer.flushed_in:
                    journal.send("ran in a child", [key])

        self._ran = vars(builtins)[LOOK_UPS] = Ran()
        #: For each file that the trace function follows, the keys that each line stands for.
        self._lines: dict[str, dict[int, list[str]]] = {}
        self._by_statement: set[str] = set()

    def flush(self) -> None:
        """Report what has run since the last time."""
        if ran := list(self._ran):
            self._ran.clear()
            self._journal.send("ran", ran)
        if self._lines:  # The last test may have set a trace function of its own.
            sys.settrace(self._on_call)

    def wants(self, name: str) -> bool:
        traced = self._journal.plan.traced
        is_chosen = traced is None or name in traced
        return name in self._files or (is_chosen and not is_test_side(name))

    def detailed_in(self, name: str) -> list[str]:
        return sorted(key for key in self._detailed if key == "*" or key.startswith(f"{name}::"))

    def tree(self, source: bytes, path: str, name: str) -> ast.Module:
        """Return the file's syntax tree with the look-ups. Every line keeps its number."""
        tree = ast.parse(source, path)
        for qualname, nodes in functions_in(tree).items():
            function = f"{name}::{qualname}"
            if not self._detailed.isdisjoint(("*", function)):
                _note_statements(function, nodes)
            # A closure may run long after the function that made it, whose id it shares.
            for node in list(_with_closures(nodes)):
                place = ast.get_docstring(node, clean=False) is not None
                node.body.insert(place, look_up(function, node.body[0]))
        return tree

    def follow(self, path: str, name: str, source: bytes) -> None:
        """Trace a file that has no look-ups. ``path`` is as its code objects have it."""
        lines = self._lines[path] = defaultdict(list)
        for qualname, nodes in functions_in(ast.parse(source, path)).items():
            function = f"{name}::{qualname}"
            for node in nodes:
                first = min(part.lineno for part in (node, *node.decorator_list))
                for line in range(first, (node.end_lineno or 0) + 1):
                    lines[line].append(function)
            if not self._detailed.isdisjoint(("*", function)):
                self._by_statement.add(path)
                for line, number in _statement_lines(nodes):
                    lines[line].append(f"{function}:{number}")
        threading.settrace(self._on_call)
        sys.settrace(self._on_call)

    def _on_call(self, frame: FrameType, event: str, value: object) -> Any:
        if frame.f_code.co_filename not in self._lines:
            return None
        if frame.f_code.co_flags & CO_OPTIMIZED:
            self._on_line(frame, event, value)
            return self._on_line if frame.f_code.co_filename in self._by_statement else None
        return self._on_import if frame.f_code.co_name == "<module>" else None

    def _on_line(self, frame: FrameType, event: str, value: object) -> Any:
        for key in self._lines[frame.f_code.co_filename].get(frame.f_lineno, ()):
            self._ran[key]
        return self._on_line

    def _on_import(self, frame: FrameType, event: str, value: object) -> Any:
        """Count a function that a compiler has taken over as run at import, by any test.

        Its machine code runs unseen, so we could never say that no test runs it.
        """
        is_done = event == "return" and self._journal.plan.by_lines
        for member in list(frame.f_globals.values()) if is_done else ():
            inner = getattr_static(member, "__wrapped__", None)
            if type(inner) is FunctionType and type(member) is not FunctionType:
                lines = self._lines.get(inner.__code__.co_filename, {})
                for function in lines.get(inner.__code__.co_firstlineno, ())[:1]:
                    keys = {key for keys in lines.values() if function in keys for key in keys}
                    self._journal.send("ran unseen", list(keys))
        return self._on_import


def _statement_lines(nodes: list[Function]) -> Iterator[tuple[int, int]]:
    """Yield each line with the number of each statement that has run once that line has."""
    numbers = {statement: n for n, statement in enumerate(statements_within(nodes))}
    for _, _, block in _blocks(nodes, numbers):
        silent: list[ast.stmt] = []
        for statement in block:
            silent.append(statement)
            # These compile to nothing, so they run with the statement after them.
            is_bare = isinstance(statement, ast.AnnAssign) and not statement.value
            if is_bare or isinstance(statement, ast.Global | ast.Nonlocal):
                continue
            first = min(n.lineno for n in (statement, *getattr(statement, "decorator_list", ())))
            for line in range(first, (statement.end_lineno or 0) + 1):
                yield from ((line, numbers[one]) for one in silent)
            silent = []


def _blocks(
    nodes: list[Function], numbers: dict[ast.stmt, int]
) -> Iterator[tuple[ast.AST, str, list[ast.stmt]]]:
    """Yield each list of statements, with the node and the field that hold it."""
    for parent in [child for node in nodes for child in ast.walk(node)]:
        for field, block in ast.iter_fields(parent):
            if isinstance(block, list) and block and block[0] in numbers:
                yield parent, field, block


def _with_closures(nodes: Iterable[ast.AST]) -> Iterator[Function]:
    for node in nodes:
        if isinstance(node, Function):
            yield node
        for field in ("body", "orelse", "finalbody", "handlers", "cases"):
            yield from _with_closures(getattr(node, field, ()))


def _note_statements(function: str, nodes: list[Function]) -> None:
    numbers = {statement: n for n, statement in enumerate(statements_within(nodes))}
    for parent, field, block in _blocks(nodes, numbers):
        noted: list[ast.stmt] = []
        for statement in block:
            if not is_docstring(statement):
                noted.append(look_up(f"{function}:{numbers[statement]}", statement))
            noted.append(statement)
        setattr(parent, field, noted)


def look_up(key: str, at: ast.stmt) -> ast.stmt:
    node = ast.Expr(ast.Subscript(ast.Name(LOOK_UPS, ast.Load()), ast.Constant(key), ast.Load()))
    return ast.fix_missing_locations(ast.copy_location(node, at))
