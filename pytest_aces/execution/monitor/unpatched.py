"""``os`` and ``time`` as they were before any test could patch them.

They are namespaces and not modules, because pyfakefs and freezegun search every module for the
real ones and for their functions.
"""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    import os
    import time
    from types import ModuleType
    from typing import Any

__all__ = ["append_to", "os", "read_bytes", "time", "write_bytes"]


def _snapshot(module: ModuleType) -> Any:
    return type(sys.implementation)(**vars(module))


def _paths_on(system: Any) -> Any:
    """Return a copy of ``os.path`` whose functions call ``system`` in place of ``os``."""
    paths = _snapshot(system.path)
    function_type: Any = type(_snapshot)
    homes = {id(vars(system.path)): vars(paths)}
    for name, old in vars(system.path).items():
        if type(old) is function_type:
            home = homes.setdefault(id(old.__globals__), dict(old.__globals__))
            home["os"] = system
            new = function_type(old.__code__, home, name, old.__defaults__, old.__closure__)
            new.__kwdefaults__ = old.__kwdefaults__
            setattr(paths, name, new)
    return paths


if not TYPE_CHECKING:
    os, time = _snapshot(__import__("os")), _snapshot(__import__("time"))
    os.path = _paths_on(os)

_BINARY = getattr(os, "O_BINARY", 0)


def read_bytes(path: str) -> bytes:
    descriptor = os.open(path, os.O_RDONLY | _BINARY)
    try:
        return b"".join(iter(lambda: os.read(descriptor, 1 << 20), b""))
    finally:
        os.close(descriptor)


def write_bytes(path: str, data: bytes) -> None:
    """Write a file so that readers never see a part of it."""
    draft = f"{path}.{os.getpid()}"
    descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | _BINARY, 0o666)
    try:
        while data:
            data = data[os.write(descriptor, data) :]
    finally:
        os.close(descriptor)
    # On ext4, replacing a file starts a write to the disk, and a new name does not.
    if os.path.exists(path):
        os.unlink(path)
    os.replace(draft, path)


def append_to(path: str) -> int:
    return os.open(path, os.O_WRONLY | os.O_APPEND | _BINARY)
