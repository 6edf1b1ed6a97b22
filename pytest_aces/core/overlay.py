"""What a candidate changes. It is all that execution knows of a candidate."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePosixPath

from pytest_aces.core.digests import digest
from pytest_aces.core.errors import AcesError

#: Modes as git writes them. A link's content is the path that it points to.
PLAIN, EXECUTABLE, LINK = "100644", "100755", "120000"


@dataclass(frozen=True, repr=False)
class Overlay:
    #: New contents by path from the rootdir, with forward slashes. None deletes the file.
    files: Mapping[str, bytes | None] = field(default_factory=dict)
    #: For links, and for files that do not keep the mode that they have on disk.
    modes: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for path in map(PurePosixPath, self.files):
            if path.is_absolute() or ".." in path.parts or not path.parts:
                raise AcesError(f"{path} is not a file inside the project.")

    @cached_property
    def digest(self) -> str:
        contents = ((path, data and digest(data)) for path, data in sorted(self.files.items()))
        return digest(ascii([*contents, *sorted(self.modes.items())]).encode())

    def only(self, is_wanted: Callable[[str], bool]) -> Overlay:
        files = {path: data for path, data in self.files.items() if is_wanted(path)}
        return Overlay(files, {path: mode for path, mode in self.modes.items() if path in files})

    def __or__(self, other: Overlay) -> Overlay:
        return Overlay({**self.files, **other.files}, {**self.modes, **other.modes})

    def __hash__(self) -> int:
        return hash(self.digest)

    def __repr__(self) -> str:
        return f"Overlay({self.digest})"
