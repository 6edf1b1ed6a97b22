"""Tell whether something that a job depended on has changed.

An input is a kind and a subject. Paths inside the project start from the rootdir.

=====================  ======================================================================
``file:PATH``          its content
``code:PATH``          a Python file, apart from the bodies of its functions
``function:ID``        the body of one function
``exists:PATH``        whether it is a file, a folder or missing
``module:PATH``        whether something of that name can be imported
``folder:PATH``        its entries
``tests:PATH``         those of its entries that pytest could collect
``variable:NAME``      one variable
``names:``             which variables there are
``compiled:``          the project's data files, any of which C code may have opened unseen
``unwatched:``         a program or a server that we cannot see into; it holds only within one run
=====================  ======================================================================
"""

from __future__ import annotations

import functools
import os
import re
import stat
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from pytest_aces.core.digests import content_digest, digest
from pytest_aces.core.source import changes, project
from pytest_aces.core.target import Target
from pytest_aces.execution.job import Setup
from pytest_aces.execution.monitor.unpatched import time
from pytest_aces.execution.project_files import ProjectFiles
from pytest_aces.execution.supervisor import environment

#: These differ between two terminals or two CI jobs, so they count only where they are read.
#: Any other variable always counts, since C code may read it unseen.
_VOLATILE = re.compile(
    r"(_|OLDPWD|SHLVL|COLUMNS|LINES|WINDOWID|STY|HOSTNAME|INVOCATION_ID|JOURNAL_STREAM)$"
    r"|TMUX|TERM|SSH_|XDG_SESSION|VSCODE_|SYSTEMD_|PYTEST_VERSION|Image(Version|OS)"
    r"|ACES_PROGRESS|GITHUB_|RUNNER_|ACTIONS_|CI_|GITLAB_|BUILDKITE|CIRCLE_"
)
_PYTHON_KINDS = ("code", "function")
#: No C code reads these, and they are edited all the time.
_NOT_DATA = (".py", ".pyi", ".md", ".rst")


class Stamp(NamedTuple):
    value: str
    #: For a file, what spares us reading it again while it has not been touched.
    signature: tuple[int, ...] = ()


class ChangedMeanwhile(Exception):
    """A file changed while the job ran, so its outcomes cannot be tied to either version."""


class Inputs:
    def __init__(
        self, setup: Setup, files: ProjectFiles, outputs: Iterable[Path], started: int
    ) -> None:
        """``started`` is when the user's own run did, in nanoseconds."""
        self._root, self._files, self._started = setup.root, files, started
        self._this_run = Stamp(os.urandom(16).hex())
        self._is_network_open = bool(setup.allow_network) or not setup.contain
        #: Our own reports, which change on every run.
        self._outputs = set(map(str, outputs))
        self._variables = environment.inherited(setup)
        withheld = environment.withheld(setup)
        self._variables.update({n: f"\0{len(self._variables[n])} long" for n in withheld})
        lasting = {name: v for name, v in self._variables.items() if not _VOLATILE.match(name)}
        self._digest = functools.cache(lambda path, signature: content_digest(path))
        self._changed_functions = functools.cache(changes.changed_bodies)
        #: What every job depends on: the interpreter, its packages, the options and the settings.
        #: The day too, since nothing tells us whether a test looked at the clock.
        self.context = _key(
            (sys.executable, sys.version, sys.flags.optimize, sys.flags.dev_mode, sys.warnoptions),
            {**vars(setup), "environ": sorted(lasting.items())},
            [_distributions(folder) for folder in setup.sys_path],
            time.localtime()[:3],
        )

    def stamps(self, names: Iterable[str], since_ns: int) -> dict[str, Stamp]:
        """Return how these are now.

        Raises ``ChangedMeanwhile`` if a file is newer than ``since_ns``.
        """
        stamps = {name: self._stamp(name) for name in names}
        if any(stamp.signature and stamp.signature[0] > since_ns for stamp in stamps.values()):
            raise ChangedMeanwhile
        return stamps

    def sources(self, stamps: dict[str, Stamp]) -> dict[str, str]:
        """Map their digests to the files whose old text ``holds`` will ask for."""
        names = ((name.partition(":"), stamp) for name, stamp in stamps.items())
        return {
            stamp.value: self._path(kind, path)
            for (kind, _, path), stamp in names
            if kind in _PYTHON_KINDS and not self._files.secrets_of(path.partition("::")[0])
        }

    def holds(self, name: str, old: Stamp, old_source: Callable[[str], bytes | None]) -> bool:
        kind, _, subject = name.partition(":")
        if old.signature and old.signature == _signature(self._path(kind, subject)):
            return True
        if self._stamp(name).value == old.value:
            return True
        if kind not in _PYTHON_KINDS or not os.path.isfile(path := self._path(kind, subject)):
            return False
        changed = self._changed_functions(old_source(old.value), Path(path).read_bytes())
        return changed is not None and Target.from_id(subject).qualname not in changed

    def _path(self, kind: str, subject: str) -> str:
        name = Target.from_id(subject).path if kind == "function" else subject
        return os.path.normpath(os.path.join(self._root, name))

    def _stamp(self, name: str) -> Stamp:
        kind, _, subject = name.partition(":")
        path = self._path(kind, subject)
        match kind:
            case "file" | "code" | "function":
                return Stamp(self._digest(path, signature := _signature(path)), signature)
            case "exists":
                return Stamp(_key(os.path.isfile(path), os.path.isdir(path), os.path.islink(path)))
            case "module":
                forms = (f"{path}.py", path, f"{path}/__init__.py")
                return Stamp(_key(list(map(os.path.exists, forms))))
            case "folder":
                return Stamp(_key(self._entries(path)))
            case "tests":
                return Stamp(_key([name for name in self._entries(path) if name[0] != "."]))
            case "variable":
                return Stamp(_key(self._variables.get(subject)))
            case "names":
                return Stamp(_key(sorted(self._variables)))
            # With the network open, that code may have talked to a server as well.
            case "compiled" if not self._is_network_open:
                return self._data
        return self._this_run

    def _entries(self, folder: str) -> list[str]:
        try:
            names = sorted(os.listdir(folder))
        except OSError:
            return []
        return [name for name in names if not self._is_leftover(os.path.join(folder, name))]

    @functools.cached_property
    def _data(self) -> Stamp:
        """The project's data files, apart from the logs and reports that each run writes anew."""
        names = (name for name in self._files.entries if not name.endswith(_NOT_DATA))
        paths = {name: os.path.join(self._root, name) for name in names}
        contents = [
            (name, self._digest(path, signature))
            for name, path in sorted(paths.items())
            if (signature := _signature(path)) and signature[0] < self._started
            if not self._is_leftover(path)
        ]
        return Stamp(_key(contents))

    def _is_leftover(self, path: str) -> bool:
        """Tell whether a run of pytest, with us or with coverage.py, leaves it behind."""
        name = os.path.basename(path)
        is_coverage = name == ".coverage" or name.startswith(".coverage.")
        return name in project.CACHES or name == ".aces" or is_coverage or path in self._outputs


def _signature(path: str) -> tuple[int, ...]:
    """Return a file's times and size, first the time of its last change, which none can
    set back.
    """
    try:
        status = os.stat(path)
    except OSError:
        return ()
    is_file = stat.S_ISREG(status.st_mode)
    return (
        (status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino) if is_file else ()
    )


def _key(*parts: object) -> str:
    return digest(ascii(parts).encode())


def _distributions(folder: str) -> list[str]:
    """Return names and versions, as the folders of their metadata give them."""
    try:
        names = os.listdir(folder)
    except OSError:
        return []
    if folder.endswith("-packages"):
        return sorted(set(names) - {"__pycache__"})
    return sorted(name for name in names if name.endswith((".dist-info", ".egg-info", ".pth")))
