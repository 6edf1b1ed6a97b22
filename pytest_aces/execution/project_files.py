"""Which files a project has, found without going through its large ignored folders."""

from __future__ import annotations

import collections
import contextlib
import functools
import itertools
import os
import posixpath
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from pytest_aces.core.errors import AcesError
from pytest_aces.core.source import git, project
from pytest_aces.execution.secrets import Secrets, is_env_file, secrets_in_file

#: A larger file is left where it is.
LARGEST_FILE = 10_000_000
#: So is whatever goes past these, in a folder that holds none of the project's Python.
MOST_FILES, MOST_BYTES = 1000, 50_000_000


@dataclass
class _Room:
    files: int = MOST_FILES
    size: int = MOST_BYTES


class ProjectFiles:
    """Paths start from the rootdir. Each question is answered once for a run."""

    def __init__(self, root: Path) -> None:
        self.root = Path(os.path.realpath(root))
        self.secrets_of = functools.cache(self._secrets_of)

    @functools.cached_property
    def own(self) -> set[str]:
        """The files that git does not ignore, or all of them outside a repository."""
        with contextlib.suppress(AcesError):
            listing = git.run(
                self.root, *"ls-files -z --cached --others --exclude-standard".split()
            )
            if names := git.split_names(listing.stdout):
                return set(names)
        files = project.own_files(self.root, hidden=True)
        return {path.relative_to(self.root).as_posix() for path in files}

    @functools.cached_property
    def entries(self) -> dict[str, bool]:
        """Each file, link and folder that is not gone into, and whether to copy it."""
        found: dict[str, bool] = {}
        pending: collections.deque[tuple[str, _Room | None]] = collections.deque([("", None)])
        while pending:
            folder, room = pending.popleft()
            children = self._children(folder, room)
            if not children:
                found[folder] = children is not None
            for entry in children or ():
                name = posixpath.join(folder, entry.name)
                if not entry.is_dir(follow_symlinks=False):
                    found[name] = _fits(entry, room)
                elif project.is_foreign_folder(entry.path):
                    found[name] = False
                else:
                    pending.append((name, None if name in self._code else room or _Room()))
        found.pop("", None)
        return found

    def known_secrets(self, environ: Mapping[str, str]) -> Secrets:
        """Return those of the variables, and of the ignored files that lie beside the code."""
        top, secrets = project.repository_of(self.root), Secrets()
        secrets.add_variables(environ)
        for folder in self._code:
            for entry in self._children(folder, _Room()) or ():
                secrets.add(self.secrets_of(posixpath.join(folder, entry.name)))
        for above in (p for p in self.root.parents if p.is_relative_to(top)):
            secrets.add(value for path in above.glob(".env*") for value in secrets_in_file(path))
        return secrets

    def _secrets_of(self, name: str) -> list[str]:
        """Return the secrets in a file that tests read. It may lie outside the project."""
        is_code = "-packages/" in name or (os.path.isabs(name) and name.endswith(".py"))
        if is_code or (name in self.own and not is_env_file(posixpath.basename(name))):
            return []
        return secrets_in_file(self.root / name)

    @functools.cached_property
    def _code(self) -> set[str]:
        """The folders that hold the project's Python, and those above them."""
        folders = {posixpath.dirname(name) for name in self.own if name.endswith(".py")}
        found = {""}
        for folder in (f for f in folders if project.is_own(self.root, f"{f}/x" if f else "x")):
            while folder not in found:
                found.add(folder)
                folder = posixpath.dirname(folder)
        return found

    def _children(self, folder: str, room: _Room | None) -> list[os.DirEntry[str]] | None:
        """Return None for a folder that cannot be read, or that has more than there is room for."""
        try:
            with os.scandir(self.root / folder) as entries:
                found = list(itertools.islice(entries, room.files + 1 if room else None))
        except OSError:
            return None
        if room:
            if len(found) > room.files:
                return None
            room.files -= len(found)
        return sorted((e for e in found if e.name not in project.CACHES), key=lambda e: e.name)


def _fits(entry: os.DirEntry[str], room: _Room | None) -> bool:
    if not (entry.is_file(follow_symlinks=False) and os.access(entry.path, os.R_OK)):
        return False
    size = entry.stat().st_size
    fits = size <= min(LARGEST_FILE, room.size if room else LARGEST_FILE)
    if room and fits:
        room.size -= size
    return fits
