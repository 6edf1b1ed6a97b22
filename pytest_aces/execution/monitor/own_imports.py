"""Keep our imports and the project's apart, where it has a module named like a standard one."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_STANDARD = os.path.dirname(os.__file__)


def globals_of(module: object) -> dict[str, Any]:
    """Return a module's names without waking a lazy one. Some of ``sys.modules`` have none."""
    try:
        return object.__getattribute__(module, "__dict__")  # type: ignore[no-any-return]
    except AttributeError:
        return {}


def loaded_from(module: object) -> str:
    return str(globals_of(module).get("__file__") or "")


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
