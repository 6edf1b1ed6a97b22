"""``--aces-json``."""

from __future__ import annotations

import json
from pathlib import Path

from pytest_aces.pool import store
from pytest_aces.result import Result

FORMAT = 1


def write(result: Result, path: Path) -> None:
    report = {"format": FORMAT, **vars(result), "targets": list(map(store.as_json, result.targets))}
    store.write_atomically(path, json.dumps(report).encode() + b"\n")
