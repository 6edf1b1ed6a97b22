"""Keep our imports and the project's apart, where it has a module named like a standard one."""

from __future__ import annotations

import os
import sys

_STANDARD = os.path.dirname(os.__file__)


def loaded_from(module: object) -> str:
    """A module's file, found without waking a lazy module."""
    try:
        return str(object.__getattribute__(module, "__dict__").get("__file__") or "")
    except AttributeError:
        return ""


class OwnImports:
    """In this block, ``import queue`` gives the standard module. After it, the project's."""

    def __enter__(self) -> None:
        self._path = list(sys.path)
        self._theirs = {
            name: sys.modules.pop(name)
            for name in list(sys.modules)
            if name.partition(".")[0] in sys.stdlib_module_names
            and not _is_standard(loaded_from(sys.modules[name]) or _STANDARD)
        }
        self._before = set(sys.modules)
        sys.path.sort(key=lambda entry: not _is_standard(str(entry)))

    def __exit__(self, *error: object) -> None:
        sys.path[:] = self._path
        for name in set(sys.modules) - self._before:
            top = name.partition(".")[0]
            # No project takes a name such as _ctypes, and those modules may not load twice.
            if top in sys.stdlib_module_names and top not in self._before and top[0] != "_":
                del sys.modules[name]
        sys.modules.update(self._theirs)


def _is_standard(path: str) -> bool:
    # Windows has the compiled modules in a folder beside the others.
    return path.startswith((_STANDARD, os.path.join(sys.base_exec_prefix, "DLLs"))) or (
        "lib-dynload" in path or "_distutils" in path
    )
