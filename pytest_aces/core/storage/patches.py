"""The patches of the latest comparison, so that what was scored is what gets applied."""

from __future__ import annotations

import base64
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pytest_aces.core.digests import digest
from pytest_aces.core.overlay import Overlay
from pytest_aces.core.records import load
from pytest_aces.core.storage.documents import reading
from pytest_aces.core.storage.files import read_entry
from pytest_aces.core.storage.state import write_state
from pytest_aces.core.target import STATE

FORMAT = 1
AGAIN = "Compare again with: aces compare"


@dataclass
class SavedPatch:
    overlay: Overlay
    #: What ``stamp`` gave for each of its files, when it was merged onto the working tree.
    before: dict[str, str]
    outside: list[str]
    #: Its tests, with their helpers, data and settings.
    test_side: list[str]
    #: For each of its tests, the other such files that it uses.
    support: dict[str, list[str]]

    @property
    def code(self) -> Overlay:
        return self.overlay.only(lambda path: path not in self.test_side)

    @property
    def tests(self) -> Overlay:
        return self.overlay.only(lambda path: path in self.test_side)

    def changed_since(self, root: Path) -> list[str]:
        return sorted(path for path, then in self.before.items() if stamp(root / path) != then)


def stamp(path: Path) -> str:
    """Return a text that tells apart the contents of a file, a link, and neither."""
    data = read_entry(path)
    return "missing" if data is None else ("link " if path.is_symlink() else "") + digest(data)


def save_patches(root: Path, patches: Mapping[str, SavedPatch]) -> None:
    def encoded(patch: SavedPatch) -> dict[str, Any]:
        contents = patch.overlay.files.items()
        files = {
            p: None if data is None else base64.b64encode(data).decode() for p, data in contents
        }
        return {**vars(patch), "overlay": {"files": files, "modes": patch.overlay.modes}}

    content = {name: encoded(patch) for name, patch in patches.items()}
    write_state(root, _path(root), {"format": FORMAT, "patches": content})


def load_patches(root: Path) -> dict[str, SavedPatch]:
    def decoded(fields: dict[str, Any]) -> SavedPatch:
        patch = load(SavedPatch, {**fields, "overlay": {}})
        texts = load(dict[str, str | None], fields["overlay"]["files"]).items()
        files = {path: None if text is None else base64.b64decode(text) for path, text in texts}
        patch.overlay = Overlay(files, load(dict[str, str], fields["overlay"]["modes"]))
        return patch

    with reading(_path(root), FORMAT, AGAIN) as content:
        saved = load(dict[str, dict[str, Any]], content["patches"])
        return {name: decoded(fields) for name, fields in saved.items()}


def _path(root: Path) -> Path:
    return root / STATE / "patches.json"
