"""Take from a job's process what generated code should not have."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable

from pytest_aces.execution.job import Setup
from pytest_aces.execution.monitor.plan import Plan
from pytest_aces.execution.monitor.unpatched import os, read_bytes
from pytest_aces.execution.worker.landlock import Ruleset

try:
    import resource
except ImportError:  # Windows.
    resource = None  # type: ignore[assignment]

#: Captured output is kept in a file, so this caps that too.
MAX_FILE_BYTES = 256 * 2**20
#: For the kernel's limit, which counts threads too. Pools of them are sized by the core count.
_MAX_TASKS = 4096

_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/shm", "/dev/ptmx", "/dev/pts")


class Containment:
    """Prepared once, in the warm process, and entered by each job."""

    def __init__(self, setup: Setup, plan: Plan, allowed: list[str]) -> None:
        self._setup, self._plan = setup, plan
        own = [os.path.join(plan.folder, name) for name in ("tmp", "out", "copy")]
        own += [plan.bytecode, *_DEVICES]
        self._usual = _Rules(setup, own, allowed, allow_network=setup.allow_network)
        self._strict = _Rules(setup, own, [], allow_network=False)

    def enter(self, *, strict: bool, before: Callable[[], None]) -> list[str]:
        """Return the protections in force. ``before`` is called once the plan knows them."""
        rules, plan = self._strict if strict else self._usual, self._plan
        plan.writable = rules.writable if rules.landlock else None
        plan.can_share = rules.can_share
        plan.blocks_network = rules.blocks_network
        before()
        protections = ["credentials"] * self._setup.contain
        if rules.landlock:
            # A seccomp profile may forbid this call alone.
            try:
                rules.landlock.enforce()
                protections += rules.landlock.protections
            except OSError:
                plan.writable = None
        for either in (self._usual, self._strict):
            if either.landlock:
                either.landlock.close()
        if rules.blocks_network and "network" not in protections:
            protections.append("python-network")
        return (_set_limits(self._setup) if resource else []) + protections


class _Rules:
    def __init__(
        self, setup: Setup, own: list[str], allowed: list[str], *, allow_network: bool
    ) -> None:
        self.writable = own + allowed
        self.blocks_network = setup.contain and not allow_network
        self.landlock = None
        if setup.contain:
            with contextlib.suppress(OSError):
                self.landlock = Ruleset(self.writable, allow_network=allow_network)
        self.can_share = bool(allowed) or allow_network or not self.landlock


def _set_limits(setup: Setup) -> list[str]:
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
        with contextlib.suppress(OSError, ValueError):
            tasks = int(read_bytes("/proc/loadavg").split()[3].partition(b"/")[2])
            lower(resource.RLIMIT_NPROC, tasks + _MAX_TASKS)
        if os.path.exists("/proc/thread-self/children"):
            protections.append("processes")
    return protections
