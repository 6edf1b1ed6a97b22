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


def caller_frame(depth: int) -> Any:
    """None where C code is the caller."""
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
