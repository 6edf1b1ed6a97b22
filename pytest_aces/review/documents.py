"""JSON files that users commit, merge and edit: the answers and the baseline."""

from __future__ import annotations

import dataclasses
import json
from pathlib import Path
from typing import Any, TypeVar, cast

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
                f"its format is {data.get('format')!r}, and this version reads {version}"
            )
        document: Any = load(kind, data)
        _check_keys(data, {"format": version, **dataclasses.asdict(document)})
    except (ValueError, TypeError, RecursionError) as error:
        cause = str(error).rpartition("__init__() ")[2].replace("positional argument", "key")
        raise AcesError(f"{path} cannot be read: {cause}.") from None
    return cast(T, document)


def _check_keys(given: Any, understood: Any) -> None:
    """What lies under a misspelt key would be lost when the file is next written."""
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
