"""Who made a call, and which file it named. Nothing here may raise into the caller."""

from __future__ import annotations

import sys

from pytest_aces.execution.monitor.unpatched import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def absolute(path: Any) -> str | None:
    try:
        name = os.path.abspath(os.fsdecode(path))
    except (TypeError, ValueError, OSError):  # A descriptor, or a current folder that is gone.
        return None
    return None if "\0" in name else name


def lies_in(path: str, *folders: str) -> bool:
    """Tell whether the path is one of the folders, or lies below one."""
    return (path + os.sep).startswith(tuple(folder.rstrip(os.sep) + os.sep for folder in folders))


def database_file(database: Any) -> tuple[str, bool]:
    """Return the file that SQLite opens for this name, if any, and whether only to read it."""
    try:
        name, query = os.fsdecode(database), ""
    except TypeError:
        return "", False
    if name.startswith("file:"):
        name, _, query = name.removeprefix("file:").removeprefix("//").partition("?")
        name = __import__("urllib.parse").parse.unquote(name)
    options = query.split("&")
    is_file = name != ":memory:" and "mode=memory" not in options
    return name if is_file else "", "mode=ro" in options or "immutable=1" in options


def caller_frame(depth: int) -> Any:
    """Return the caller's frame, or None where C code is the caller."""
    try:
        return sys._getframe(depth + 1)
    except ValueError:
        return None


def module_of(frame: Any) -> str:
    return str(frame.f_globals.get("__name__")) if frame else ""


def is_called_by(*modules: str) -> bool:
    frame = caller_frame(1)
    while frame and module_of(frame) not in modules:
        frame = frame.f_back
    return frame is not None
