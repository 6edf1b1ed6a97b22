"""The files and results that the editor has in view."""

from __future__ import annotations

import contextlib
from pathlib import Path

from pygls import uris
from pygls.workspace import PositionCodec

from lsp_server.checks import Checks
from lsp_server.document import Document
from lsp_server.results import Judged, Results, Stamp, stamp
from pytest_aces.core.digests import digest
from pytest_aces.core.errors import AcesError
from pytest_aces.core.settings import find_root
from pytest_aces.core.source.python_file import decode
from pytest_aces.core.storage.files import read_bytes


def path_of(uri: str) -> Path | None:
    """Return the path of a document, or None for a buffer that is no file."""
    return Path(path) if (path := uris.to_fs_path(uri)) else None


class Workspace:
    def __init__(self, codec: PositionCodec) -> None:
        self.results = Results()
        self.checks = Checks()
        self._codec = codec
        self._folders: list[Path] = []
        self._open: dict[Path, Document] = {}
        self._saved: dict[Path, tuple[Stamp | None, Document]] = {}
        self._digests: dict[Path, str] = {}
        #: The text of each file when an edit was last sent for it, until that text changes.
        self.edited: dict[Path, str] = {}
        #: Files that a request found changed, before ``reload`` could.
        self._reread: set[Path] = set()
        self._roots: set[Path] = set()

    def set_folders(self, folders: list[Path]) -> None:
        self._folders = folders
        self._find_roots()

    def open(self, path: Path, uri: str, text: str, version: int) -> None:
        self._open[path] = Document(path, uri, text, self._codec, version)
        self._roots.add(self.root_of(path))

    def change(self, path: Path, text: str, version: int) -> None:
        self._open[path] = self.document(path).edited(text, version)
        if self.edited.get(path) != text:
            self.edited.pop(path, None)

    def close(self, path: Path) -> None:
        self._open.pop(path, None)
        self.edited.pop(path, None)
        self._find_roots()

    def document(self, path: Path) -> Document:
        """Return the file as the user sees it: in its buffer if it has one."""
        return self._open.get(path) or self.saved(path)

    def saved(self, path: Path) -> Document:
        """Return the file as it is on disk. A file that cannot be read is empty."""
        now = stamp(path)
        if path not in self._saved or self._saved[path][0] != now:
            if path in self._saved:
                self._reread.add(path)
            text = self._digests[path] = ""
            with contextlib.suppress(AcesError, ValueError):
                self._digests[path] = digest(data := read_bytes(path, path.name))
                text, _ = decode(data, path.name)
            self._saved[path] = now, Document(path, path.as_uri(), text, self._codec)
        return self._saved[path][1]

    def unsaved(self) -> list[Path]:
        return list(filter(self.is_unsaved, self._open))

    def is_unsaved(self, path: Path) -> bool:
        """Tell whether its buffer differs from the file.

        An editor may show a file with other line endings than it has.
        """
        shown, saved = self.document(path).text, self.saved(path).text
        return shown != saved and shown.splitlines() != saved.splitlines()

    def digest(self, path: Path) -> str:
        """Return the digest of the file on disk. It is empty if there is none."""
        self.saved(path)
        return self._digests[path]

    def differs(self, path: Path, then: str | None) -> bool:
        """Tell whether the file as the user sees it is no longer the one with this digest."""
        return self.is_unsaved(path) or self.digest(path) != then

    def root_of(self, path: Path) -> Path:
        """Return the project of a file. Where nothing marks one, it is the workspace folder."""
        if (root := find_root(path)) != path:
            return root
        return next((folder for folder in path.parents if folder in self._folders), path.parent)

    def is_stale(self, judged: Judged) -> bool:
        return self.document(judged.path).digest(judged.qualname) != judged.result.definition_digest

    def reload(self) -> tuple[set[Path], list[str]]:
        """Look at the disk. Return the files that have news, and why any result cannot be read."""
        changed, problems = self.results.reload(self._roots)
        checked, unreadable = self.checks.reload(self._roots)
        for path in [path for path, (then, _) in self._saved.items() if stamp(path) != then]:
            del self._saved[path]
            self._reread.add(path)
        while self._reread:
            changed |= self.affected_by(self._reread.pop())
        return changed | checked, problems + unreadable

    def affected_by(self, path: Path) -> set[Path]:
        """Return the files whose diagnostics may change.

        A target's diagnostics point at its tests, and those go stale with the target.
        """
        files = {file for judged in self.results.about(path) for file in judged.files}
        return files.union(*({path, *checked.findings} for checked in self.checks.about(path)))

    def _find_roots(self) -> None:
        self._roots = {*map(find_root, self._folders), *map(self.root_of, self._open)}
