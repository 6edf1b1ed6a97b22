"""Our JSON files. Each has a ``format`` number, and a damaged one gets a message."""

from __future__ import annotations

import contextlib
import dataclasses
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar, cast

from pytest_aces.core.errors import AcesError
from pytest_aces.core.records import load
from pytest_aces.core.storage.files import read_bytes, write_atomically

T = TypeVar("T")


@contextlib.contextmanager
def reading(
    path: Path, version: int, remedy: str = "", *, data: bytes | None = None
) -> Iterator[dict[str, Any]]:
    """Give the file's content. A misfit found in the block is reported as the file's fault."""
    try:
        content = load(dict[str, Any], json.loads(path.read_bytes() if data is None else data))
        if (found := content.get("format")) != version:
            raise ValueError(f"its format is {found!r}, and this version reads {version}")
        yield content
    except (OSError, ValueError, LookupError, TypeError, RecursionError, OverflowError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        cause = cause.rpartition("__init__() ")[2].replace("positional argument", "key")
        raise AcesError(f"{path} cannot be read: {cause}. {remedy}".strip()) from None


def read_document(path: Path, kind: type[T], version: int, data: bytes | None = None) -> T:
    """Read a file that users commit, merge and edit: the answers or the baseline."""
    with reading(path, version, data=data or read_bytes(path, str(path))) as content:
        document: Any = load(kind, content)
        _check_keys(content, {"format": version, **dataclasses.asdict(document)})
        return cast(T, document)


def _check_keys(given: Any, understood: Any) -> None:
    """Raise on a misspelt key, since what lies under it would be lost at the next write."""
    if isinstance(given, dict):
        for key, value in given.items():
            if key not in understood:
                raise ValueError(f"{key!r} is not one of its keys")
            _check_keys(value, understood[key])
    elif isinstance(given, list):
        for pair in zip(given, understood, strict=True):
            _check_keys(*pair)


def write_document(path: Path, document: Any, version: int) -> None:
    text = json.dumps({"format": version, **dataclasses.asdict(document)}, indent=2)
    write_atomically(path, text.encode() + b"\n")
