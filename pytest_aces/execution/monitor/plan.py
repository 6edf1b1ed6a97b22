"""What the monitor must know of a job. Subprocesses read it from the worker's folder."""

from __future__ import annotations

import _imp
import marshal

from pytest_aces.execution.monitor.unpatched import os, read_bytes


class Plan:
    """Paths are absolute and resolved."""

    def __init__(self, folder: str, root: str) -> None:
        #: The worker's folder.
        self.folder = folder
        #: Where the tests run: the project, or a private copy of it.
        self.root = root
        #: The project itself.
        self.project = root
        #: The top of its repository, which the copy holds too.
        self.top = root
        #: The folders of the standard library and of installed packages.
        self.standard: tuple[str, ...] = ()
        self.installed: tuple[str, ...] = ()
        #: Where compiled files are shared between jobs.
        self.bytecode = ""

        #: The overlay's files, from the rootdir.
        self.overlaid: set[str] = set()
        #: Those that differ from the project's, by their path there. None is a deleted file.
        self.changed: dict[str, bytes | None] = {}
        self.variant = ""
        self.trace = False
        self.traced: list[str] | None = None
        self.statements_of: set[str] = set()
        #: Whether a trace function stands in for the look-ups.
        self.by_lines = False
        #: Whether it matters which test files there are.
        self.collects_all = False

        #: For each variable that holds no real secret, the texts that stand in for that.
        self.stand_ins: dict[str, list[str]] = {}
        #: Where writing is allowed, or None if it is allowed everywhere.
        self.writable: list[str] | None = None
        #: The hosts, ports and sockets that the user allows, or None if all are allowed.
        self.addresses: list[str] | None = None
        #: Whether the job may do on this machine what the user's own run does.
        self.is_open = True
        #: What the kernel enforces, of ``writes``, ``network`` and ``signals``.
        self.kernel: list[str] = []
        #: What the job was given because an earlier one asked for it. See ``Job.grants``.
        self.grants: list[tuple[str, str]] = []
        #: The lowest and the highest port that the kernel picks for a server.
        self.picked_ports = (0, 0)
        #: Ends the name of each test database of this worker.
        self.suffix = f"_aces_{_imp.source_hash(0, os.fsencode(folder)).hex()}"

    @property
    def copy(self) -> str:
        """The folder below which the private copy has the project's own path."""
        return os.path.join(self.folder, "copy")

    @property
    def boot(self) -> str:
        """The folder on PYTHONPATH that starts the monitor in a subprocess."""
        return os.path.join(self.folder, "boot")

    def overlay(self, files: dict[str, bytes | None]) -> None:
        self.overlaid = set(files)
        for name, data in files.items():
            path = os.path.realpath(os.path.join(self.project, name))
            if data != (read_bytes(path) if os.path.isfile(path) else None):
                self.changed[path] = data

    def dumps(self) -> bytes:
        return marshal.dumps(vars(self), 4)

    @classmethod
    def load(cls, folder: str) -> Plan:
        plan = cls(folder, "")
        vars(plan).update(marshal.loads(read_bytes(os.path.join(folder, "out", "plan"))))
        return plan


def first_plan(folder: str, project: str) -> Plan:
    """Make a plan for this interpreter, with no overlay and no containment."""
    import site
    import sysconfig

    def resolved(*paths: str) -> tuple[str, ...]:
        both = (spelling for path in paths for spelling in (path, os.path.realpath(path)))
        return tuple(dict.fromkeys(path + os.sep for path in both))

    plan = Plan(folder, project)
    plan.standard = resolved(sysconfig.get_path("stdlib"))
    libraries = map(sysconfig.get_path, ("purelib", "platlib"))
    folders = [path for path in site.getsitepackages() if path.endswith("-packages")]
    plan.installed = resolved(*libraries, *folders, site.getusersitepackages())
    plan.bytecode = os.path.join(os.path.dirname(folder), "bytecode")
    return plan
