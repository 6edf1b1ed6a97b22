"""Write an overlay into the user's files: all of it, or none."""

from __future__ import annotations

import contextlib
import importlib.util
import os
import shutil
from pathlib import Path

from pytest_aces.core.errors import AcesError
from pytest_aces.core.overlay import Overlay
from pytest_aces.core.storage.files import make_entry, remove


def write_overlay(root: Path, overlay: Overlay) -> None:
    """Write all the files or none. They are made aside first, and then only moved."""
    aside, name = root / f".aces-applying-{os.urandom(6).hex()}", ""
    present = [name for name in overlay.files if _is_entry(root, name)]
    written = {name: data for name, data in overlay.files.items() if data is not None}
    try:
        with contextlib.ExitStack() as undo:
            undo.callback(remove, str(aside))
            for name in present:
                if not ((root / name).is_symlink() or os.access(root / name, os.W_OK)):
                    raise AcesError(f"Nothing was changed, since {name} is read-only.")
            for name, data in written.items():
                make_entry(aside / "new" / name, data, overlay.modes.get(name), root / name)
            # First, since a deleted file or link may make way for a folder.
            for name in (name for name in present if name not in written):
                _move(_inside(root, name), aside / "old" / name, undo)
            for name in written:
                _put(aside / "new" / name, _inside(root, name), aside / "old" / name, undo)
            undo.pop_all()
    except OSError as error:
        why = f"{name} cannot be written: {error.strerror}"
        raise AcesError(f"Nothing was changed, since {why}.") from None
    remove(str(aside))
    for name in overlay.files:
        drop_bytecode(root / name)


def drop_bytecode(path: Path) -> None:
    """Delete its bytecode, which would pass for fresh after a quick edit of the same size."""
    with contextlib.suppress(OSError):
        Path(importlib.util.cache_from_source(str(path))).unlink()


def _is_entry(root: Path, name: str) -> bool:
    """Tell whether it is there itself, and not behind a link that the overlay may replace."""
    is_behind_link = any((root / folder).is_symlink() for folder in Path(name).parents[:-1])
    return not is_behind_link and ((root / name).is_symlink() or (root / name).is_file())


def _inside(root: Path, name: str) -> Path:
    folder = Path(os.path.realpath((root / name).parent))
    if ".git" in name.lower().split("/") or not folder.is_relative_to(os.path.realpath(root)):
        raise AcesError(f"Nothing was changed, since {name} lies outside the project.")
    return root / name


def _put(new: Path, path: Path, backup: Path, undo: contextlib.ExitStack) -> None:
    """Put a file in place, so that one which is there is never missing, not even for a moment."""
    if not (path.is_symlink() or path.is_file()):
        return _move(new, path, undo)
    backup.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy2(path, backup, follow_symlinks=False)
    os.replace(new, path)
    undo.callback(os.replace, backup, path)


def _move(source: Path, target: Path, undo: contextlib.ExitStack) -> None:
    """Move a file, making the folders that it needs and removing those that it leaves empty."""
    os.renames(source, target)
    undo.callback(os.renames, target, source)
