"""Who listens on a port of this machine."""

from __future__ import annotations

import errno
import sys

from pytest_aces.execution.monitor.unpatched import os, read_bytes

#: In Linux's tables, the states of a TCP socket that listens and of a UDP socket with no peer.
_WAITING = {"tcp": b"0A", "tcp6": b"0A", "udp": b"07", "udp6": b"07"}


def listeners() -> list[tuple[int, str]]:
    """Return each port that is listened on, with its socket's name. Only Linux tells."""
    found = []
    for table, state in _WAITING.items():
        if os.path.exists(path := f"/proc/net/{table}"):
            rows = (line.split() for line in read_bytes(path).splitlines()[1:])
            found += [(int(r[1][-4:], 16), f"socket:[{int(r[9])}]") for r in rows if r[3] == state]
    return found


def is_held_by(port: int, processes: list[str]) -> bool:
    """Tell whether these processes have all the sockets that listen on the port."""
    sockets, held = {name for number, name in listeners() if number == port}, set()
    for process in processes if sockets else ():
        try:
            descriptors = os.listdir(folder := f"/proc/{process}/fd")
        except OSError:
            continue
        for descriptor in descriptors:
            try:  # noqa: SIM105
                held.add(os.readlink(f"{folder}/{descriptor}"))
            except OSError:
                pass
    return bool(sockets) and sockets <= held


def is_vacant(port: int, kind: int) -> bool:
    """Tell whether nobody listens on it, by binding it. A server would notice a connection."""
    system = sys.modules["_socket"]
    if any(number == port for number, _ in listeners()):
        return False
    # Some systems let a single address and the wildcard be bound side by side.
    for host in ("0.0.0.0", "127.0.0.1", "::", "::1"):
        try:
            probe = system.socket(system.AF_INET6 if ":" in host else system.AF_INET, kind)
        except OSError:
            continue
        try:
            if os.name == "posix" and kind == system.SOCK_STREAM:
                probe.setsockopt(system.SOL_SOCKET, system.SO_REUSEADDR, 1)
            probe.bind((host, port))
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                return False
        finally:
            probe.close()
    return True
