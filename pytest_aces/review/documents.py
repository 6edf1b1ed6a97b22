"""JSON files that users commit, merge and edit: the answers and the baseline."""

from __future__ import annotations

import dataclasses
import json
from pathlib import Path
from typing import Any, TypeVar

from pytest_aces.errors import AcesError
from pytest_aces.pool.source import read_bytes
from pytest_aces.pool.store import write_atomically
from pytest_aces.records import load

T = TypeVar("T")


def read_document(path: Path, kind: type[T], version: int) -> T:
    try:
        data = load(dict[str, Any], json.loads(read_bytes(path, str(path))))
        if data.get("format") != version:
            raise ValueError(
                f"its format is {data.get('format')}, and this version reads {version}"
            )
        document = load(kind, data)
        # A misspelt key would otherwise be lost when the file is next written.
        if unknown := data.keys() - {"format", *vars(document)}:
            raise ValueError(f"{min(unknown)!r} is not one of its keys")
    except (ValueError, TypeError, RecursionError) as error:
        cause = str(error).rpartition("__init__() ")[2].replace("positional argument", "key")
        raise AcesError(f"{path} cannot be read: {cause}.") from None
    return document


def write_document(path: Path, document: Any, version: int) -> None:
    text = json.dumps({"format": version, **dataclasses.asdict(document)}, indent=2)
    write_atomically(path, text.encode() + b"\n")
