"""Let tests reach the servers that they start themselves, and refuse the others."""

from __future__ import annotations

import errno
import sys

from pytest_aces.execution.monitor import ports
from pytest_aces.execution.monitor.callers import lies_in
from pytest_aces.execution.monitor.unpatched import append_to, os, read_bytes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, NoReturn

    from pytest_aces.execution.monitor.journal import Journal

_LOCAL = ("", "localhost", "0.0.0.0", "::", "::1", "ip6-localhost", "localhost.localdomain")
#: Stands for all the ports from which the kernel picks one.
ANY_PORT = "any"


class Network:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        #: Every process of the job notes there the addresses that it binds.
        self._bound = os.path.join(journal.plan.folder, "out", "bound")

    def install(self) -> dict[str, Callable[..., object]]:
        """Return the handlers of audit events."""
        self._journal.after_import("socket", self._wrap_bind)
        return {
            **dict.fromkeys(("socket.connect", "socket.sendto", "socket.sendmsg"), self._on_send),
            "socket.getaddrinfo": lambda host, port, *rest: self._on_lookup(host, port),
            "socket.gethostbyname": lambda host: self._on_lookup(host, None),
        }

    def admit(self, host: str, port: int, kind: int = 1) -> None:
        """Raise unless the job may connect there. ``kind`` is the socket's type."""
        journal, plan = self._journal, self._journal.plan
        address = f"{f'[{host}]' if ':' in host else host or 'localhost'}:{port}"
        if self._is_allowed(host, port):
            return journal.use_outside()
        if not is_local(host):
            self._refuse(address, is_remote=True)
        if plan.is_open:
            return None
        if not self._is_own(str(port)):
            # Another worker's tests may have chosen the same number.
            journal.use_outside()
            if not (ports.is_vacant(port, kind) or ports.is_held_by(port, self._processes())):
                self._refuse(address)
            self._own(str(port))
        if self._ask_for_port(port):
            self._refuse(address)

    def admit_file(self, path: str) -> None:
        """Raise unless the job may connect to this Unix socket."""
        journal, plan = self._journal, self._journal.plan
        real = path if path.startswith("\0") else os.path.realpath(path)
        if self._is_own(path) or lies_in(real, plan.folder):
            return
        journal.use_outside()
        is_there = path.startswith("\0") or os.path.exists(real)
        if is_there and not (plan.is_open or plan.addresses is None or real in plan.addresses):
            self._refuse(real.replace("\0", "@"))

    def _on_send(self, sock: Any, address: Any) -> None:
        system = sys.modules["_socket"]
        if not self._journal.has_begun:
            return
        if isinstance(address, str | bytes):
            self.admit_file(os.fsdecode(address))
        elif sock.family in (system.AF_INET, system.AF_INET6) and address:
            self.admit(os.fsdecode(address[0]), address[1], sock.type)

    def _on_lookup(self, host: Any, port: object) -> None:
        """Refuse to ask a name server. An address is left until something connects to it."""
        name = os.fsdecode(host or "")
        if not self._journal.has_begun or is_local(name) or _is_numeric(name):
            return
        allowed = self._journal.plan.addresses
        if allowed is not None and all(split(entry)[0] != name.lower() for entry in allowed):
            self._refuse(f"{name}:{port or 443}", is_remote=True)
        self._journal.use_outside()

    def _is_allowed(self, host: str, port: int) -> bool:
        if (allowed := self._journal.plan.addresses) is None:
            return True
        names = [name for name, number in map(split, allowed) if number == port]
        return any(
            name == host.lower() or (is_local(name) and is_local(host)) or host in _resolved(name)
            for name in names
        )

    def _refuse(self, address: str, *, is_remote: bool = False) -> NoReturn:
        self._journal.refuse("allow-network", address, is_remote=is_remote)
        raise PermissionError(errno.EACCES, f"pytest-aces does not allow {address}")

    def _ask_for_port(self, port: int) -> bool:
        """Return whether the kernel would refuse it. It cannot open a port to a running job."""
        plan = self._journal.plan
        if "network" not in plan.kernel or plan.addresses is None:
            return False
        low, high = plan.picked_ports
        return self._journal.ask_for("port", ANY_PORT if low <= port <= high else str(port))

    def _processes(self) -> list[str]:
        # Under Landlock, a process can look into no other than those of its own job.
        if "writes" in self._journal.plan.kernel:
            return list(filter(str.isdigit, os.listdir("/proc")))
        return ["self"]

    def _is_own(self, address: str) -> bool:
        return ascii(address).encode() in read_bytes(self._bound).splitlines()

    def _own(self, address: str) -> None:
        descriptor = append_to(self._bound)
        os.write(descriptor, ascii(address).encode() + b"\n")
        os.close(descriptor)

    def _wrap_bind(self, module: dict[str, Any]) -> None:
        """Note what was bound. The audit event comes before the kernel has picked a port."""
        journal, usual = self._journal, module["socket"].bind

        def bind(sock: Any, address: Any, /) -> None:
            is_internet = sock.family in (module["AF_INET"], module["AF_INET6"])
            if not journal.has_begun or not (is_internet or isinstance(address, str | bytes)):
                return usual(sock, address)  # type: ignore[no-any-return]
            port = address[1] if is_internet and isinstance(address, tuple) and address[1:] else 0
            if port and not self._is_own(str(port)):
                journal.send("shared")
            usual(sock, address)
            name = sock.getsockname()
            self._own(str(name[1]) if is_internet else os.fsdecode(name))
            # Its client may be written in C, and connect without a word to us.
            if is_internet and journal.culprit() is not None:
                self._ask_for_port(name[1])

        module["socket"].bind = bind


def split(address: str) -> tuple[str, int]:
    """Return the host and the port of ``host:port``. A Unix socket's path has port 0."""
    host, _, port = address.rpartition(":")
    return (host.strip("[]").lower(), int(port)) if port.isdigit() else (address, 0)


def is_local(host: str) -> bool:
    name = host.lower().removeprefix("::ffff:").rstrip(".")
    if name in _LOCAL or name.endswith(".localhost"):
        return True
    if _is_numeric(name):
        return name.startswith("127.")
    return bool(name == __import__("_socket").gethostname().lower())


def _is_numeric(host: str) -> bool:
    return ":" in host or host.replace(".", "").isdigit()


def _resolved(name: str) -> list[str]:
    try:
        return [found[4][0] for found in __import__("_socket").getaddrinfo(name, None)]
    except OSError:
        return []
