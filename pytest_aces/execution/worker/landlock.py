"""Linux's Landlock, through its three system calls. See the kernel's landlock(7)."""

from __future__ import annotations

import ctypes
import struct
import sys
from collections.abc import Iterable

from pytest_aces.execution.monitor.unpatched import os

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_FOR_VERSION, _RULE_FOR_PATH, _RULE_FOR_PORT, _PR_SET_NO_NEW_PRIVS = 1, 1, 2, 38

_WRITE_FILE, _TRUNCATE, _UNIX_SOCKET = 1 << 1, 1 << 14, 1 << 16
#: Bits 4 to 13: removing, making and moving every kind of file.
_CHANGE_FOLDER = (1 << 14) - (1 << 4)
_CONNECT_TCP, _SEND_UDP = 1 << 1, 1 << 3
_ABSTRACT_SOCKET, _SIGNAL = 1 << 0, 1 << 1
#: The first version that enforces each. Before 3, any file could be truncated.
_SINCE = {"writes": 3, "network": 4, "signals": 6}
_UNIX_SOCKETS_SINCE, _UDP_SINCE = 9, 10

_libc = ctypes.CDLL(None, use_errno=True) if sys.platform == "linux" else None


def version() -> int:
    """Return 0 where there is none, or where a container's seccomp profile forbids it."""
    return max(_call(_CREATE_RULESET, 0, 0, _ASK_FOR_VERSION), 0) if _libc else 0


def enforce(
    writable: Iterable[str], ports: Iterable[int] | None, sockets: Iterable[str]
) -> list[str]:
    """Hold this process and all that it starts, for good. Return what the kernel now enforces.

    ``ports`` and ``sockets`` may be connected to. None leaves the network open.
    """
    if not _libc or (abi := version()) < _SINCE["writes"]:
        return []
    on_ports = on_sockets = scopes = 0
    if ports is not None and abi >= _SINCE["network"]:
        on_ports = _CONNECT_TCP | (_SEND_UDP if abi >= _UDP_SINCE else 0)
        on_sockets = _UNIX_SOCKET if abi >= _UNIX_SOCKETS_SINCE else 0
    if abi >= _SINCE["signals"]:
        scopes = _SIGNAL | (_ABSTRACT_SOCKET if on_ports else 0)
    on_files = _WRITE_FILE | _TRUNCATE
    on_folders = on_files | _CHANGE_FOLDER | on_sockets
    handled = struct.pack("=QQQ", on_folders, on_ports, scopes)
    if (ruleset := _call(_CREATE_RULESET, handled, len(handled), 0)) < 0:
        return []

    rights = {path: on_folders if os.path.isdir(path) else on_files for path in writable}
    for path, allowed in (dict.fromkeys(sockets, on_sockets) | rights).items():
        if allowed and os.path.exists(path):
            place = os.open(path, os.O_PATH)
            _call(_ADD_RULE, ruleset, _RULE_FOR_PATH, struct.pack("=Qi", allowed, place), 0)
            os.close(place)
    # There may be thousands, and a rule takes only one.
    add, (call, descriptor, kind, flags) = (
        _libc.syscall,
        _longs(_ADD_RULE, ruleset, _RULE_FOR_PORT, 0),
    )
    for port in (ports or ()) if on_ports else ():
        add(call, descriptor, kind, struct.pack("=QQ", on_ports, port), flags)
    # A seccomp profile may forbid these calls alone.
    _libc.prctl(_PR_SET_NO_NEW_PRIVS, *_longs(1, 0, 0, 0))
    is_enforced = _call(_RESTRICT_SELF, ruleset, 0) == 0
    os.close(ruleset)
    return [name for name, since in _SINCE.items() if is_enforced and abi >= since]


def _call(*arguments: int | bytes) -> int:
    assert _libc
    return int(_libc.syscall(*_longs(*arguments)))


def _longs(*arguments: int | bytes) -> list[ctypes.c_long | bytes]:
    return [ctypes.c_long(a) if isinstance(a, int) else a for a in arguments]
