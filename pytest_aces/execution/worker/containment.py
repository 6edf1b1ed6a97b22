"""Take from a job's process what generated code should not have."""

from __future__ import annotations

import contextlib
import os
import sys
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from landlockpy import AccessFS, Ruleset

#: Captured output is kept in a file, so this caps that too.
MAX_FILE_BYTES = 256 * 2**20
MAX_PROCESSES = 256
#: For the kernel's limit, which counts threads too. Pools of them are sized by the core count.
_MAX_TASKS = 4096

_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/shm", "/dev/ptmx", "/dev/pts")


@dataclass
class Confinement:
    #: Resolved folders and files that may be written.
    writable: list[str] = field(default_factory=list)
    #: What is in force, in the report's words.
    protections: list[str] = field(default_factory=list)


class Containment:
    """Prepared once, in the warm process, and entered by each job."""

    def __init__(self, setup: SimpleNamespace, folder: str) -> None:
        self._setup = setup
        own = [os.path.join(folder, "tmp"), os.path.join(folder, "out"), setup.bytecode, *_DEVICES]
        self._usual = _Rules([*own, *setup.writable], setup.allow_network, setup.contain)
        self._strict = _Rules(own, False, setup.contain)
        if sys.platform != "win32":
            import resource  # noqa: F401

    def enter(self, *, strict: bool) -> Confinement:
        rules = self._strict if strict else self._usual
        limits = _set_limits(self._setup) if sys.platform != "win32" else []
        if rules.ruleset:
            rules.ruleset.restrict()
        for either in (self._usual, self._strict):
            if either.ruleset:
                either.ruleset.close()
        return Confinement(rules.writable, limits + rules.protections)


class _Rules:
    def __init__(self, writable: list[str], allow_network: bool, is_wanted: bool) -> None:
        self.writable = writable
        self.protections = ["credentials"] if is_wanted else []
        self.ruleset = _landlock(writable, allow_network) if is_wanted else None
        if self.ruleset:
            self.protections += _protections_of(self.ruleset)
        if is_wanted and not allow_network and "network" not in self.protections:
            self.protections.append("python-network")


def _set_limits(setup: SimpleNamespace) -> list[str]:
    import resource

    def lower(kind: int, value: int) -> None:
        hard = resource.getrlimit(kind)[1]
        value = value if hard == resource.RLIM_INFINITY else min(value, hard)
        resource.setrlimit(kind, (value, value))

    protections = []
    lower(resource.RLIMIT_CORE, 0)
    if sys.platform == "linux":
        # Not the address space, of which threads and runtimes reserve far more than they use.
        lower(resource.RLIMIT_DATA, setup.memory * 2**20)
        protections.append("memory")
    if setup.contain:
        lower(resource.RLIMIT_FSIZE, MAX_FILE_BYTES)
        protections.append("file-size")
    if sys.platform == "linux":
        # The keeper counts processes ten times a second. This bounds a fork bomb in between.
        with contextlib.suppress(OSError, ValueError), open("/proc/loadavg", "rb") as file:
            tasks = int(file.read().split()[3].partition(b"/")[2])
            lower(resource.RLIMIT_NPROC, tasks + _MAX_TASKS)
        if os.path.exists("/proc/thread-self/children"):
            protections.append("processes")
    return protections


def _landlock(writable: list[str], allow_network: bool) -> Ruleset | None:
    if sys.platform != "linux":
        return None
    from landlockpy import AccessFS, AccessNet, Ruleset, Scope, abi_version

    # Before version 2, no file could be moved between folders, even temporary ones.
    if abi_version() < 2:
        return None
    network = AccessNet(0) if allow_network else ~AccessNet(0)
    scopes = Scope.SIGNAL if allow_network else Scope.SIGNAL | Scope.ABSTRACT_UNIX_SOCKET
    sockets = AccessFS(0) if allow_network else AccessFS.RESOLVE_UNIX
    rules = Ruleset(handled_fs=_write_rights() | sockets, handled_net=network, scoped=scopes)
    for path in writable:
        if os.path.isdir(path):
            rules.allow_path(path, rules.handled_fs)
        elif os.path.exists(path):
            rules.allow_path(path, rules.handled_fs & (AccessFS.WRITE_FILE | AccessFS.TRUNCATE))
    return rules


def _protections_of(rules: Ruleset) -> list[str]:
    """An older kernel enforces less than it was asked to."""
    from landlockpy import AccessNet, Scope

    in_force = {
        "writes": True,
        "network": AccessNet.CONNECT_TCP in rules.handled_net,
        "signals": Scope.SIGNAL in rules.scoped,
    }
    return [name for name, is_in_force in in_force.items() if is_in_force]


def _write_rights() -> AccessFS:
    from landlockpy import AccessFS

    rights = AccessFS.WRITE_FILE | AccessFS.TRUNCATE | AccessFS.REFER
    for name, right in AccessFS.__members__.items():
        if name.startswith(("MAKE_", "REMOVE_")):
            rights |= right
    return rights
