"""Note which of the project's functions run, and on request which of their statements.

Each function is compiled with one look-up at its start. Unlike a trace function, that costs almost
nothing in a hot loop, and works in threads and subprocesses and beside coverage.py or a debugger.
"""

from __future__ import annotations

import ast
import builtins
from collections.abc import Iterable, Iterator

from pytest_aces.execution.monitor.journal import Journal
from pytest_aces.execution.monitor.unpatched import os
from pytest_aces.source.project import is_test_side
from pytest_aces.source.python_file import Function, functions_in, is_docstring, statements_within
from pytest_aces.vocabulary.target import Target

_NAME = "__aces_ran__"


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
                    journal.send("ran", [key])

        self._ran = vars(builtins)[_NAME] = Ran()

    def flush(self) -> None:
        """Report what has run since the last time."""
        if ran := list(self._ran):
            self._ran.clear()
            self._journal.send("ran", ran)

    def wants(self, name: str) -> bool:
        return name in self._files or not is_test_side(name)

    def detailed_in(self, name: str) -> list[str]:
        return sorted(key for key in self._detailed if key == "*" or key.startswith(f"{name}::"))

    def tree(self, source: bytes, path: str, name: str) -> ast.Module:
        """The file's syntax tree with the look-ups. Every line keeps its number."""
        tree = ast.parse(source, path)
        for qualname, nodes in functions_in(tree).items():
            function = f"{name}::{qualname}"
            if not self._detailed.isdisjoint(("*", function)):
                _note_statements(function, nodes)
            # A closure may run long after the function that made it, whose id it shares.
            for node in list(_with_closures(nodes)):
                place = ast.get_docstring(node, clean=False) is not None
                node.body.insert(place, _look_up(function, node.body[0]))
        return tree


def _with_closures(nodes: Iterable[ast.AST]) -> Iterator[Function]:
    for node in nodes:
        if isinstance(node, Function):
            yield node
        for field in ("body", "orelse", "finalbody", "handlers", "cases"):
            yield from _with_closures(getattr(node, field, ()))


def _note_statements(function: str, nodes: list[Function]) -> None:
    numbers = {statement: n for n, statement in enumerate(statements_within(nodes))}
    for parent in [child for node in nodes for child in ast.walk(node)]:
        for field, block in ast.iter_fields(parent):
            if isinstance(block, list) and block and block[0] in numbers:
                noted: list[ast.stmt] = []
                for statement in block:
                    if not is_docstring(statement):
                        noted.append(_look_up(f"{function}:{numbers[statement]}", statement))
                    noted.append(statement)
                setattr(parent, field, noted)


def _look_up(key: str, at: ast.stmt) -> ast.stmt:
    look_up = ast.Expr(ast.Subscript(ast.Name(_NAME, ast.Load()), ast.Constant(key), ast.Load()))
    return ast.fix_missing_locations(ast.copy_location(look_up, at))
