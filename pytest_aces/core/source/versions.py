"""The project's files as they are on disk, or with an overlay on top."""

from __future__ import annotations

import functools
from pathlib import Path

from pytest_aces.core.errors import AcesError
from pytest_aces.core.overlay import Overlay
from pytest_aces.core.source.python_file import Source
from pytest_aces.core.storage.files import read_bytes


class Version:
    def __init__(
        self, root: Path, overlay: Overlay | None = None, under: Version | None = None
    ) -> None:
        self.root, self.overlay, self._under = root, overlay or Overlay(), under
        #: Why each file that was asked for has no source.
        self.problems: dict[str, str] = {}
        #: A Python file, parsed once. None if it is missing or does not parse.
        self.source = functools.cache(self._source)

    def __or__(self, overlay: Overlay) -> Version:
        """Return the version with these files on top. The others are not parsed again."""
        return Version(self.root, self.overlay | overlay, self)

    def read(self, path: str) -> bytes | None:
        if path in self.overlay.files:
            return self.overlay.files[path]
        try:
            return read_bytes(self.root / path, path)
        except AcesError as error:
            self.problems[path] = str(error)
            return None

    def text(self, path: str) -> str:
        """Return a file's text for showing. It is empty if the file is missing or binary."""
        source, data = self.source(path), self.read(path) or b""
        return source.text if source else "" if b"\0" in data else data.decode(errors="replace")

    def has(self, path: str) -> bool:
        files = self.overlay.files
        return files[path] is not None if path in files else (self.root / path).exists()

    def _source(self, path: str) -> Source | None:
        if self._under and path not in self.overlay.files:
            source = self._under.source(path)
            self.problems.update({} if source else self._under.problems)
            return source
        data = self.read(path) if path.endswith(".py") else None
        try:
            return None if data is None else Source.from_bytes(data, path).checked_for_depth()
        except AcesError as error:
            self.problems[path] = str(error)
            return None
