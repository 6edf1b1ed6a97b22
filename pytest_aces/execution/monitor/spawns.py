"""Follow the programs that tests start.

Our own Python gets the monitor through PYTHONPATH, and reports for itself. Nothing can be seen of
any other program, so the tests that start one run in a private copy of the project, and only
where the kernel holds it.
"""

from __future__ import annotations

import errno
import sys

from pytest_aces.execution.monitor.callers import absolute, is_called_by
from pytest_aces.execution.monitor.reads import note_stand_ins
from pytest_aces.execution.monitor.unpatched import os, read_bytes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping
    from typing import Any

    from pytest_aces.execution.monitor.journal import Journal

_LARGEST_SCRIPT = 100_000
#: With these in a command, a Python that it starts may not get the monitor.
_SHEDDING = (b"PYTHONPATH", b"env -i", b" -I ", b" -E ", b" -S ")


class Spawns:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._children: set[int] = set()

    def install(self) -> dict[str, Callable[..., object]]:
        """Return the handlers of audit events."""
        self._wrap_multiprocessing()
        return {
            "subprocess.Popen": self._on_popen,
            "os.system": lambda command: self._on_spawn(["/bin/sh", command], None),
            "os.exec": lambda program, words, env: self._on_spawn([program, *words[1:]], env),
            "os.spawn": lambda mode, program, words, env: self._on_spawn(
                [program, *words[1:]], env
            ),
            "os.startfile": lambda path, verb: self._on_spawn([path], None),
            "os.kill": self._on_signal,
            "os.killpg": self._on_signal,
            "os.posix_spawn": lambda program, words, env: self._on_spawn(
                [program, *words[1:]], env
            ),
        }

    def follow(self, popen: Any) -> None:
        """Get the monitor into a Python that a test starts with other variables, or with none."""
        usual, boot = popen.__init__, self._journal.plan.boot
        temp = {"TMPDIR": os.path.join(self._journal.plan.folder, "tmp")}

        def with_boot(this: Any, args: Any, *rest: Any, **options: Any) -> None:
            given = options.get("env")
            env = os.environ if given is None else given
            if len(rest) < 10 and not self._has_boot(env) and _is_our_python(_words(args), env):
                env = {os.fsdecode(name): value for name, value in env.items()}
                path = os.pathsep.join(filter(None, [boot, os.fsdecode(env.get("PYTHONPATH", ""))]))
                options["env"] = {**temp, **env, "PYTHONPATH": path, "PYTHONDONTWRITEBYTECODE": "1"}
            usual(this, args, *rest, **options)
            self._children.add(this.pid)

        popen.__init__ = with_boot

    def _wrap_multiprocessing(self) -> None:
        """Watch multiprocessing, which starts its children without an audit event."""
        if os.name == "posix":
            module: Any = __import__("_posixsubprocess")
            usual = module.fork_exec

            def fork_exec(words: Any, *rest: Any) -> Any:
                if sys._getframe(1).f_code.co_name == "spawnv_passfds":
                    self._on_spawn(words, None)
                return usual(words, *rest)

            module.fork_exec = fork_exec

    def _on_popen(self, program: Any, command: Any, cwd: Any, env: Any) -> None:
        words = _words(command)
        if os.name == "nt" and len(words) == 1:  # It has been joined into one line by now.
            words = [word.strip('"') for word in __import__("shlex").split(words[0], posix=False)]
        self._on_spawn([program, *words[1:]] if program else words, env)

    def _on_spawn(self, command: Any, given: Mapping[Any, Any] | None) -> None:
        journal, plan = self._journal, self._journal.plan
        words, env = _words(command), os.environ if given is None else given
        # These ask the system about itself, as with ldconfig and uname.
        if not journal.has_begun or is_called_by("ctypes.util", "platform", "uuid"):
            return
        if self._has_boot(env) and _is_our_python(words, env):
            return
        journal.depend("unwatched")
        if not _found(words, env):
            return
        if not self._can_hold():
            journal.refuse("contain", words[0])
            raise PermissionError(errno.EACCES, "pytest-aces cannot contain this program", words[0])

        files = [path for word in words if (path := absolute(word)) and os.path.isfile(path)]
        text = b" ".join([*map(os.fsencode, words), *map(_script, files), b""])
        for path in filter(journal.can_change, files):
            journal.depend("file", journal.relative(path))
        note_stand_ins(journal, plan.stand_ins)
        for name in plan.overlaid:
            journal.send("used", name)
        if plan.writable is None or not all(map(journal.is_private, plan.writable)):
            journal.send("shared")
        may_shed = not self._has_boot(env) or any(word in text for word in _SHEDDING)
        if plan.root == plan.project or self._may_reach_project(words, text, may_shed):
            journal.escape()

    def _can_hold(self) -> bool:
        """Tell whether a program would be kept to the worker. A database's port lets in psql."""
        plan = self._journal.plan
        has_database = any(kind == "database" for kind, _ in plan.grants)
        return plan.is_open or ("network" in plan.kernel and not has_database)

    def _on_signal(self, pid: int, number: int) -> None:
        plan = self._journal.plan
        if plan.is_open or "signals" in plan.kernel or not number or abs(pid) in self._children:
            return
        # These signal only the processes that they started.
        if pid in (0, os.getpid()) or is_called_by("subprocess", "multiprocessing.process"):
            return
        if not (hasattr(os, "getsid") and pid != -1 and os.getsid(abs(pid)) == os.getsid(0)):
            self._journal.refuse("contain", f"process {pid}")
            raise PermissionError(errno.EPERM, os.strerror(errno.EPERM))

    def _has_boot(self, env: Mapping[Any, Any]) -> bool:
        path = os.fsdecode(env.get("PYTHONPATH") or "")
        return self._journal.plan.boot in path.split(os.pathsep)

    def _may_reach_project(self, words: list[str], text: bytes, may_shed: bool) -> bool:
        """Tell whether it may leave the copy, by an absolute path or through an
        editable install.
        """
        plan = self._journal.plan
        if not plan.changed:
            return False
        # The copy's own path ends with the project's, and an environment may lie inside it.
        for harmless in (plan.root, sys.prefix):
            text = text.replace(os.fsencode(harmless), b"")
        if os.fsencode(plan.project) in text:
            return True
        may_be_python = b"python" in text.lower() or os.path.basename(words[0]) in _scripts()
        return may_shed and may_be_python and self._is_installed_in_place()

    def _is_installed_in_place(self) -> bool:
        plan = self._journal.plan
        return any(
            os.fsencode(plan.project) in read_bytes(os.path.join(folder, name))
            for folder in filter(os.path.isdir, plan.installed)
            for name in os.listdir(folder)
            if name.endswith((".pth", ".egg-link")) or (name.endswith(".py") and "editable" in name)
        )


def _words(command: Any) -> list[str]:
    try:
        return [os.fsdecode(command)]
    except TypeError:
        return [os.fsdecode(word) for word in command] if isinstance(command, list | tuple) else []


def _scripts() -> list[str]:
    return os.listdir(os.path.dirname(sys.executable))


def _script(path: str) -> bytes:
    """Return its text, if it is a script."""
    try:
        text = read_bytes(path) if os.stat(path).st_size <= _LARGEST_SCRIPT else b""
    except OSError:
        return b""
    return text if text.startswith(b"#!") or path.endswith(".sh") else b""


def _found(words: list[str], env: Mapping[Any, Any]) -> str:
    """Return the program that the command starts, or nothing if it is surely missing."""
    if not words or "\0" in words[0]:
        return ""
    if os.sep in words[0] or os.name != "posix":
        return words[0]
    # posix_spawnp searches our own path, and not the one that the program gets.
    paths = (os.fsdecode(given.get("PATH") or os.defpath) for given in (env, os.environ))
    folders = [folder for path in paths for folder in path.split(os.pathsep)]
    return next(filter(os.path.isfile, (os.path.join(f, words[0]) for f in folders)), "")


def _is_our_python(words: list[str], env: Mapping[Any, Any]) -> bool:
    """Tell whether it starts this interpreter, with no flag that keeps the monitor from loading."""
    program = _found(words, env)
    if shebang := os.fsdecode(_script(program).partition(b"\n")[0][2:]).split():
        program, words = shebang[0], shebang
    if not program or os.path.realpath(program) != os.path.realpath(sys.executable):
        return False
    for word in words[1:]:
        if word[:2] in ("-c", "-m") or word.endswith(".py"):
            break
        if word[:1] == "-" and word[1:2] not in "WX-" and set(word) & set("IES"):
            return False
    return True
