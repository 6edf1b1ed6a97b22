"""Parse Python from any thread, without its warnings."""

from __future__ import annotations

import ast
import contextlib
import threading
import warnings
from collections.abc import Iterator

# Warning filters are global. So, in Python 3.11.5 to 3.11.7, is a counter in the parser: it raises
# SystemError if a finalizer or a gc callback, such as Hypothesis's, lets another thread in.
_lock = threading.RLock()


@contextlib.contextmanager
def _alone_and_quiet() -> Iterator[None]:
    with _lock, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


def parse(text: str) -> ast.Module:
    with _alone_and_quiet():
        return ast.parse(text)


def expression(text: str) -> ast.expr | None:
    with _alone_and_quiet(), contextlib.suppress(SyntaxError, ValueError):
        return ast.parse(text, mode="eval").body
    return None


def check_compiles(tree: ast.Module, name: str) -> None:
    """Raise the syntax errors that parsing misses, such as a stray ``return``."""
    with _alone_and_quiet():
        compile(tree, name, "exec", dont_inherit=True)
