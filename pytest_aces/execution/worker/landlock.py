"""Linux's Landlock, through its three system calls. See the kernel's landlock(7)."""

from __future__ import annotations

import ctypes
import struct
import sys
from collections.abc import Iterable

from pytest_aces.execution.monitor.unpatched import os

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_FOR_VERSION, _RULE_FOR_PATH, _PR_SET_NO_NEW_PRIVS = 1, 1, 38

_WRITE_FILE, _TRUNCATE = 1 << 1, 1 << 14
#: Bits 4 to 13: removing, making and moving every kind of file.
_CHANGE_FOLDER = (1 << 14) - (1 << 4)
_UNIX_SOCKET, _TCP = 1 << 16, 0b11
_ABSTRACT_SOCKET, _SIGNAL = 1 << 0, 1 << 1

_libc = ctypes.CDLL(None, use_errno=True) if sys.platform == "linux" else None


def version() -> int:
    """0 where there is none, or where a container's seccomp profile forbids it."""
    return max(_call(_CREATE_RULESET, 0, 0, _ASK_FOR_VERSION), 0) if _libc else 0


class Ruleset:
    """As much as this kernel can enforce. Raises OSError if that is nothing."""

    def __init__(self, writable: Iterable[str], *, allow_network: bool) -> None:
        # In version 1 no file could be moved between folders, even temporary ones.
        if (abi := version()) < 2:
            raise OSError("Landlock is not available")
        on_files = _WRITE_FILE | _TRUNCATE * (abi >= 3)
        on_folders = on_files | _CHANGE_FOLDER | _UNIX_SOCKET * (abi >= 9 and not allow_network)
        network = _TCP * (abi >= 4 and not allow_network)
        scopes = (_SIGNAL | _ABSTRACT_SOCKET * (not allow_network)) * (abi >= 6)
        # A file that can be truncated is not safe from writes.
        in_force = {"writes": abi >= 3, "network": network, "signals": scopes}
        self.protections = [name for name, is_in_force in in_force.items() if is_in_force]

        handled = struct.pack("=QQQ", on_folders, network, scopes)
        self._descriptor = _checked(_call(_CREATE_RULESET, handled, len(handled), 0))
        for path in filter(os.path.exists, writable):
            place = os.open(path, os.O_PATH)
            rule = struct.pack("=Qi", on_folders if os.path.isdir(path) else on_files, place)
            _call(_ADD_RULE, self._descriptor, _RULE_FOR_PATH, rule, 0)
            os.close(place)

    def enforce(self) -> None:
        """On this process and on all that it starts, for good."""
        assert _libc
        _checked(_libc.prctl(_PR_SET_NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0))))
        _checked(_call(_RESTRICT_SELF, self._descriptor, 0))

    def close(self) -> None:
        os.close(self._descriptor)


def _call(*arguments: int | bytes) -> int:
    assert _libc
    return int(_libc.syscall(*(ctypes.c_long(a) if isinstance(a, int) else a for a in arguments)))


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result
