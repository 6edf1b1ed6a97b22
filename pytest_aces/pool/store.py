"""Results and caches, in a folder that ignores itself in git."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import uuid
from pathlib import Path
from typing import Any

from pytest_aces.errors import AcesError
from pytest_aces.pool.source import digest
from pytest_aces.pool.target import STATE as STATE
from pytest_aces.pool.target import Target
from pytest_aces.records import load
from pytest_aces.result import TargetResult

FORMAT = 1


def write_atomically(path: Path, data: bytes) -> None:
    """Readers see the old bytes or the new, whenever we are killed. Links and modes are kept."""
    path = Path(os.path.realpath(path))
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(data)
        if path.exists():
            shutil.copymode(path, draft)
        os.replace(draft, path)
    except OSError as error:
        raise AcesError(f"{path} cannot be written: {error.strerror}.") from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def state_path(root: Path, kind: str, target: Target) -> Path:
    """Where one kind of state is kept for a target. The digest keeps ``f`` and ``F`` apart."""
    return root / STATE / kind / f"{target.qualname[:100]}-{digest(target.id.encode())[:12]}.json"


def write_state(root: Path, path: Path, content: dict[str, Any]) -> None:
    write_state_bytes(root, path, json.dumps(content, default=vars).encode())


def write_state_bytes(root: Path, path: Path, data: bytes) -> None:
    if not (root / STATE / ".gitignore").exists():
        write_atomically(root / STATE / ".gitignore", b"*\n")
    write_atomically(path, data)


def save_result(root: Path, result: TargetResult) -> None:
    path = state_path(root, "results", Target(*result.id.split("::", 1)))
    write_state(root, path, {"format": FORMAT, "target": result})


def load_results(root: Path) -> tuple[list[TargetResult], list[str]]:
    """Every saved result, and a sentence for each that cannot be read."""
    results, problems = [], []
    for path in sorted((root / STATE / "results").glob("*.json")):
        try:
            results.append(read_result(path))
        except AcesError as error:
            problems.append(str(error))
    return sorted(results, key=lambda result: result.id), problems


def load_result(root: Path, target: Target) -> TargetResult:
    path = state_path(root, "results", target)
    if not path.exists():
        raise AcesError(f"{target} has not been judged. Run: pytest --aces")
    return read_result(path)


def read_result(path: Path) -> TargetResult:
    again = "Judge again with: pytest --aces"
    try:
        saved = json.loads(path.read_bytes())
        if saved["format"] != FORMAT:
            raise AcesError(
                f"{path} has format {saved['format']!r}, but this version reads {FORMAT}. {again}"
            )
        result = load(TargetResult, saved["target"])
        widths = {len(result.matrix[candidate.name]) for candidate in result.candidates}
        if widths - {len(result.tests)} or "::" not in result.id:
            raise ValueError("its parts do not fit together")
    except (OSError, ValueError, KeyError, TypeError, RecursionError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise AcesError(f"The saved result {path} is corrupt: {cause}. {again}") from None
    return result
