"""A private copy of the project with an overlay written into it."""

from __future__ import annotations

import itertools
import os
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path

from pytest_aces.core.overlay import Overlay
from pytest_aces.core.source import project
from pytest_aces.core.storage.files import make_entry, remove
from pytest_aces.execution.project_files import ProjectFiles
from pytest_aces.execution.worker.containment import MAX_FILE_BYTES

#: A linked folder with more entries than this stays a link, though a test wants to write there.
_MOST_OPENED = 10_000
#: An overlay's bytes and mode, or else whether to copy the original and not link to it.
_Content = tuple[bytes, str | None] | bool


class Copy:
    """It is made once, and brought back to its first state for each job.

    Below its folder, each file has the absolute path that it has in the project.
    """

    def __init__(
        self, files: ProjectFiles, folder: Path, pause: Callable[[], None] = lambda: None
    ) -> None:
        """``pause`` is called between two files, and may raise to call the copying off."""
        self._source, self._pause = files.root, pause
        # Tests may reach above the rootdir, so it keeps its place in its repository.
        self._top = project.repository_of(files.root)
        self._own_top = folder / self._top.relative_to(self._top.anchor)
        self.root = self._own_top / files.root.relative_to(self._top)
        #: How each file and link of the copy was when we wrote it, and what it was made from.
        self._written: dict[str, tuple[object, object]] = {}
        #: By their paths from the top, with whether each is copied.
        self._entries = {self._named(name): copied for name, copied in files.entries.items()}
        for folder in (files.root, *files.root.parents):
            if folder != self._top and folder.is_relative_to(self._top):
                beside = (path for path in folder.parent.iterdir() if path != folder)
                self._entries.update({self._named(path): False for path in beside})

    def hold(self, overlay: Overlay, writable: Iterable[str] = ()) -> None:
        """Make the copy hold the overlay.

        ``writable`` has paths that must not lie behind a link.
        """
        files = {self._named(name): name for name in overlay.files}
        for name in files:
            self._open_above(name)
        for path in map(Path, writable):
            self._make_writable(path)
        wanted: dict[str, _Content] = {n: c for n, c in self._entries.items() if n not in files}
        for name, path_given in files.items():
            if (data := overlay.files[path_given]) is not None:
                wanted[name] = data, overlay.modes.get(path_given)

        self._own_top.mkdir(parents=True, exist_ok=True)
        kept = set(self._prune(str(self._own_top), "", wanted))
        self.root.mkdir(parents=True, exist_ok=True)
        for name, content in wanted.items():
            if name not in kept:
                self._pause()
                self._write(name, content)
                self._written[name] = _signature(os.lstat(self._own_top / name)), content

    def _named(self, path: str | Path) -> str:
        return (self._source / path).relative_to(self._top).as_posix()

    def _prune(self, folder: str, prefix: str, wanted: dict[str, _Content]) -> Iterable[str]:
        """Remove all that is not as we wrote it, and yield the rest."""
        for entry in list(os.scandir(folder)):
            name, status = prefix + entry.name, entry.stat(follow_symlinks=False)
            if self._written.get(name) == (_signature(status), wanted.get(name)):
                yield name
            elif name in wanted or not entry.is_dir(follow_symlinks=False):
                remove(entry.path)
            else:
                if ~status.st_mode & 0o700:
                    os.chmod(entry.path, 0o755)
                yield from self._prune(entry.path, f"{name}/", wanted)
                # A warm process has the root as its current folder.
                if not (os.listdir(entry.path) or entry.path == str(self.root)):
                    os.rmdir(entry.path)

    def _write(self, name: str, content: _Content) -> None:
        path, original = self._own_top / name, self._top / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, tuple):
            make_entry(path, *content, like=original)
        elif content and original.is_dir():
            path.mkdir()
        elif content and original.exists():
            shutil.copy2(original, path)
        else:
            target = Path(os.path.realpath(original))
            if original.is_symlink() and target.is_relative_to(self._source):
                target = self._own_top / target.relative_to(self._top)
            path.symlink_to(target, original.is_dir())

    def _open_above(self, name: str) -> None:
        """Make each linked folder above it a real one, since nothing may be written
        through a link.
        """
        for parent in reversed(Path(name).parents[:-1]):
            if self._entries.pop(parent.as_posix(), None) is not None:
                children = [(parent / c.name).as_posix() for c in (self._top / parent).glob("*")]
                self._entries.update(dict.fromkeys(children, False) or {parent.as_posix(): True})

    def _make_writable(self, path: Path) -> None:
        """Copy what a test wants to write, unless it is an environment's, git's, or huge."""
        if not path.is_relative_to(self._top):
            return
        name = path.relative_to(self._top).as_posix()
        folders = (self._top / folder for folder in Path(name).parents[:-1])
        if not project.is_own(self._top, name) or any(map(_is_huge, folders)):
            return
        self._open_above(name)
        # SQLite keeps the latest of a database in files beside it.
        for part in (name, f"{name}-wal", f"{name}-shm", f"{name}-journal"):
            original = self._top / part
            if part in self._entries and original.is_file():
                self._entries[part] = original.stat().st_size <= MAX_FILE_BYTES


def _is_huge(folder: Path) -> bool:
    if not folder.is_dir():
        return False
    with os.scandir(folder) as entries:
        return next(itertools.islice(entries, _MOST_OPENED, None), None) is not None


def _signature(status: os.stat_result) -> object:
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_mode
