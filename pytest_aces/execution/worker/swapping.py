"""Give a function that is already loaded another body, and take it back."""

from __future__ import annotations
import __future__

import contextlib
import functools
import gc
from collections import defaultdict
from collections.abc import Iterator
from types import CodeType, FunctionType

from pytest_aces.execution.monitor.unpatched import os
from pytest_aces.execution.selection import Swap


@contextlib.contextmanager
def swapped(swap: Swap, root: str) -> Iterator[bool]:
    """Tell whether the function was found, and has the other body until the block ends."""
    before = {function: function.__code__ for function in live_functions(swap, root)}
    try:
        for function, code in before.items():
            function.__code__ = _compiled(swap, code)
    except (SyntaxError, ValueError):  # As when it no longer closes over the same names.
        is_swapped = False
    else:
        is_swapped = bool(before)
    try:
        yield is_swapped
    finally:
        for function, code in before.items():
            function.__code__ = code


def live_functions(swap: Swap, root: str) -> list[FunctionType]:
    key = os.path.realpath(os.path.join(root, swap.path)), swap.name, swap.line
    if key not in _loaded():
        _loaded.cache_clear()  # A test may have imported it since.
    return _loaded().get(key, [])


@functools.cache
def _loaded() -> dict[tuple[str, str, int], list[FunctionType]]:
    found, resolved = defaultdict(list), functools.cache(os.path.realpath)
    for function in gc.get_objects():
        if type(function) is FunctionType:
            code = function.__code__
            found[resolved(code.co_filename), code.co_name, code.co_firstlineno].append(function)
    return dict(found)


def _compiled(swap: Swap, like: CodeType) -> CodeType:
    """Compile the function alone, on its own lines. A method needs its class for private names."""
    opening = [f"class {swap.owner}:" if swap.owner else "if 1:"] if swap.text[0].isspace() else []
    text = "\n".join([*[""] * (swap.line - 1 - len(opening)), *opening, swap.text])
    flags = like.co_flags & __future__.annotations.compiler_flag
    codes: list[CodeType] = [compile(text, like.co_filename, "exec", flags, dont_inherit=True)]
    for code in codes:
        if code.co_name == swap.name and code.co_freevars == like.co_freevars:
            return code
        codes += (inner for inner in code.co_consts if isinstance(inner, CodeType))
    raise ValueError(swap.name)
