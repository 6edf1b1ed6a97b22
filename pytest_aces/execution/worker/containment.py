"""Keep a job's process to what is private to its worker."""

from __future__ import annotations

import contextlib
import sys

from pytest_aces.execution.job import Job, Setup
from pytest_aces.execution.monitor import network, ports
from pytest_aces.execution.monitor.plan import Plan
from pytest_aces.execution.monitor.unpatched import os, read_bytes
from pytest_aces.execution.selection import Replay
from pytest_aces.execution.worker import landlock

try:
    import resource
except ImportError:  # Windows.
    resource = None  # type: ignore[assignment]

#: Captured output is kept in a file, so this caps that too.
MAX_FILE_BYTES = 256 * 2**20
#: For the kernel's limit, which counts threads too. Pools of them are sized by the core count.
_MAX_TASKS = 4096

#: C code makes its locks and shared memory in ``/dev/shm``. The monitor refuses Python that folder.
_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/shm", "/dev/ptmx", "/dev/pts")
_NAME_SERVER_PORT = 53


def contain(setup: Setup, job: Job, plan: Plan) -> list[str]:
    """Tell the plan and the kernel what the job may do, and return the protections in force."""
    limits = _set_limits(setup) if resource else []
    if not setup.contain:
        return limits
    # Made-up arguments get none of the leave that the user gave their tests.
    is_strict = isinstance(job.tests, Replay)
    allowed = False if is_strict else setup.allow_network
    plan.addresses = None if allowed is True else [_resolved(setup, a) for a in allowed or ()]
    plan.is_open, plan.grants = job.is_open, [] if is_strict else sorted(job.grants)
    if not job.is_open:
        own = [os.path.join(plan.folder, name) for name in ("tmp", "out", "copy")]
        plan.writable = [*own, plan.bytecode, os.path.realpath(os.devnull)]
        plan.writable += [] if is_strict else [_resolved(setup, p) for p in setup.allow_write]
        with contextlib.suppress(OSError, ValueError):
            low, high = map(int, read_bytes("/proc/sys/net/ipv4/ip_local_port_range").split())
            plan.picked_ports = low, high
        sockets = [name for kind, name in plan.grants if kind == "database"]
        plan.kernel = landlock.enforce(
            [*plan.writable, *_DEVICES], _ports(plan), [*sockets, *(plan.addresses or ())]
        )
    guards = ["writes", "signals"] if plan.addresses is None else ["writes", "network", "signals"]
    return [*limits, "credentials", *(g if g in plan.kernel else f"python-{g}" for g in guards)]


def _resolved(setup: Setup, place: str) -> str:
    """Make a path absolute, and leave ``host:port`` as it is."""
    if network.split(place)[1]:
        return place
    return os.path.realpath(os.path.join(setup.root, os.path.expanduser(place)))


def _ports(plan: Plan) -> set[int] | None:
    """Return those that the job may connect to. Landlock knows nothing of hosts."""
    if plan.addresses is None:
        return None
    granted = {int(name) for kind, name in plan.grants if kind == "port" and name.isdigit()}
    if ("port", network.ANY_PORT) in plan.grants:
        granted.update(range(plan.picked_ports[0], plan.picked_ports[1] + 1))
    # Whoever listens before the job has begun is none of its servers.
    found = granted - {port for port, _ in ports.listeners()} if granted else set()
    found |= granted & {_NAME_SERVER_PORT}
    found |= {int(name) for kind, name in plan.grants if kind == "database" and name.isdigit()}
    for host, port in map(network.split, plan.addresses):
        if port:
            found |= {port} if network.is_local(host) else {port, _NAME_SERVER_PORT}
    return found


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
