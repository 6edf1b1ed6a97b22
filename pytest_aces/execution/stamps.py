"""Tell whether something that a run depended on has changed.

An input is a kind and a path: ``file:``, ``folder:`` for its entries, ``tests:`` for those of its
entries that pytest could collect, ``module:`` for whether it can be imported, and ``tree:`` for
the whole project, which stands in for whatever a subprocess read.
"""

from __future__ import annotations

import json
import os
import re
import sys
import time
from pathlib import Path

from pytest_aces.execution import environment
from pytest_aces.execution.job import Setup
from pytest_aces.pool import project
from pytest_aces.pool.source import digest

#: These differ between two terminals, or two commands in one, and tests do not depend on them.
_VOLATILE = re.compile(
    r"_$|OLDPWD$|SHLVL$|COLUMNS$|LINES$|WINDOWID$|STY$|TMUX|TERM|SSH_|XDG_SESSION|VSCODE_|PYTEST_VERSION"
)
_COLLECTABLE = (".py", ".txt", ".rst", ".md", ".ipynb", ".yaml", ".yml", ".feature")
_LARGEST_HASHED = 10_000_000


def key_of(*parts: object) -> str:
    return digest(json.dumps(parts, default=_plain, sort_keys=True).encode())


def _plain(value: object) -> object:
    return digest(value) if isinstance(value, bytes) else vars(value)


class Stamps:
    """Each input is looked at once a run."""

    def __init__(self, setup: Setup, outputs: list[Path]) -> None:
        self._root = Path(setup.root)
        #: Our own reports, which change on every run.
        self._outputs = set(outputs)
        self._started = time.time_ns()
        self._known: dict[str, str | None] = {}
        variables = {
            k: v for k, v in environment.inherited(setup).items() if not _VOLATILE.match(k)
        }
        #: What every cell depends on: the interpreter, its packages, the options and the settings.
        self.context = key_of(
            sys.executable,
            sys.version,
            sys.flags.optimize,
            sys.warnoptions,
            {**vars(setup), "environ": variables, "targets": None},
            [_distributions(folder) for folder in setup.sys_path],
            [self.of(f"file:{self._root / name}") for name in _CONFIG_FILES],
        )

    def of(self, name: str) -> str | None:
        """None for a file that changed while we ran, so that no cell can be tied to it."""
        if name not in self._known:
            kind, _, path = name.partition(":")
            try:
                self._known[name] = getattr(self, f"_{kind}")(path)
            except (OSError, ValueError, AttributeError):
                self._known[name] = "missing"
        return self._known[name]

    def _file(self, path: str) -> str | None:
        status = os.stat(path)
        if not os.path.isfile(path):
            return "not a file"
        if self._started <= status.st_mtime_ns <= time.time_ns():
            return None
        # By content, so that a fresh checkout or a touched file changes nothing.
        is_own = path.startswith(f"{self._root}{os.sep}") and "site-packages" not in path
        if is_own and status.st_size <= _LARGEST_HASHED:
            return digest(Path(path).read_bytes())
        return f"{status.st_mtime_ns} {status.st_size}"

    def _folder(self, path: str) -> str:
        ours = {"__pycache__", ".pytest_cache", ".aces"}
        names = [
            n for n in os.listdir(path) if n not in ours and Path(path, n) not in self._outputs
        ]
        return key_of(sorted(names))

    def _tests(self, path: str) -> str:
        entries = (e for e in os.scandir(path) if Path(e.path) not in self._outputs)
        return key_of(
            sorted(
                entry.name
                for entry in entries
                if entry.name.endswith(_COLLECTABLE)
                or (entry.is_dir() and not project.is_foreign_folder(entry.path))
            )
        )

    def _module(self, path: str) -> str:
        return f"{os.path.exists(path + '.py')} {os.path.isdir(path)}"

    def _tree(self, path: str) -> str | None:
        files = [str(f) for f in project.own_files(self._root) if f not in self._outputs]
        stamps = {name: self.of(f"file:{name}") for name in files if ".coverage" not in name}
        return None if None in stamps.values() else key_of(stamps)


_CONFIG_FILES = (
    "pytest.toml .pytest.toml pytest.ini .pytest.ini pyproject.toml tox.ini setup.cfg".split()
)


def _distributions(folder: str) -> list[str]:
    """Names and versions, as the folders of their metadata give them."""
    try:
        names = os.listdir(folder)
    except OSError:
        return []
    return sorted(name for name in names if name.endswith((".dist-info", ".egg-info", ".pth")))
