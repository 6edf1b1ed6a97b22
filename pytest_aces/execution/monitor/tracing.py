"""Note which of the project's functions run.

Each function is compiled with one look-up at its start. Unlike a trace function, that costs almost
nothing in a hot loop, and works in threads and subprocesses and beside coverage.py or a debugger.
"""

from __future__ import annotations

import ast
import builtins
from collections.abc import Callable

from pytest_aces.source.project import is_test_side
from pytest_aces.source.python_file import functions_in

_NAME = "__aces_ran__"


class Tracer:
    def __init__(self, send: Callable[..., None]) -> None:
        class Ran(dict[str, None]):
            def __missing__(self, function: str) -> None:
                self[function] = None
                send("ran", function)

        #: A function is reported once, and again after this has been cleared.
        self.ran = vars(builtins)[_NAME] = Ran()

    @staticmethod
    def wants(name: str) -> bool:
        return not is_test_side(name)

    @staticmethod
    def tree(source: bytes, path: str, name: str) -> ast.Module:
        """The file's syntax tree with the look-ups. Every line keeps its number."""
        tree = ast.parse(source, path)
        for qualname, nodes in functions_in(tree).items():
            for node in nodes:
                key = ast.Constant(f"{name}::{qualname}")
                look_up = ast.Expr(ast.Subscript(ast.Name(_NAME, ast.Load()), key, ast.Load()))
                ast.fix_missing_locations(ast.copy_location(look_up, node.body[0]))
                node.body.insert(ast.get_docstring(node, clean=False) is not None, look_up)
        return tree
