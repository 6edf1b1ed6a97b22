"""Reports from earlier runs, for as long as nothing that they depended on has changed."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Collection
from pathlib import Path
from typing import Any

from pytest_aces.errors import AcesError
from pytest_aces.execution.job import Collected, Report
from pytest_aces.execution.stamps import Stamps
from pytest_aces.execution.transcript import cell_fields, read_cell
from pytest_aces.pool import Target, store

FORMAT = 1
#: Entries that a run did not use are kept, up to this many, for the next run that may.
_SPARE_ENTRIES = 50


class Cache:
    """One file, replaced whole: two runs at once or a killed one lose entries at worst."""

    def __init__(self, root: Path, path: Path | None, stamps: Stamps) -> None:
        self._root, self._path, self._stamps = root, path, stamps
        self._inputs: set[str] = set()
        self._stored: dict[str, Any] = {}
        self._used: dict[str, Report] = {}
        self._is_changed = False
        # Whatever is wrong with it, the cells can be run again.
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            saved = json.loads(path.read_bytes()) if path else {}
            if (saved["format"], saved["context"]) == (FORMAT, stamps.context) and all(
                stamps.of(name) == stamp for name, stamp in saved["inputs"].items()
            ):
                self._inputs, self._stored = set(saved["inputs"]), dict(saved["reports"])

    def get(self, key: str) -> Report | None:
        if key not in self._used and key in self._stored:
            with contextlib.suppress(ValueError, LookupError, TypeError, AttributeError):
                self._used[key] = _read_report(self._stored.pop(key))
        return self._used.get(key)

    def put(self, key: str, report: Report, ignoring: Collection[str] = ()) -> None:
        """``ignoring`` names the files whose content the key already covers."""
        self._inputs |= report.inputs - {f"file:{self._root / name}" for name in ignoring}
        report.inputs = set()
        self._used[key] = report
        self._stored.pop(key, None)
        self._is_changed = True

    def save(self) -> None:
        if not (self._path and self._is_changed):
            return
        inputs = {name: self._stamps.of(name) for name in sorted(self._inputs)}
        if None in inputs.values():
            return
        spare = dict(list(self._stored.items())[-_SPARE_ENTRIES:])
        reports = spare | {key: _report_fields(report) for key, report in dict(self._used).items()}
        content = {"format": FORMAT, "context": self._stamps.context}
        with contextlib.suppress(AcesError):
            store.write_state(
                self._root, self._path, {**content, "inputs": inputs, "reports": reports}
            )
        self._is_changed = False


class Caches:
    """A file for each target and kind of test, so that a change empties only what it affects."""

    def __init__(self, root: Path, stamps: Stamps, *, is_kept: bool) -> None:
        self._root, self._stamps, self._is_kept = root, stamps, is_kept
        self._open: dict[tuple[Target, str], Cache] = {}

    @property
    def suite(self) -> Cache:
        return self.of(Target("", "suite"), "survey")

    def of(self, target: Target, kind: str) -> Cache:
        if (target, kind) not in self._open:
            path = store.state_path(self._root, f"cache/{kind}", target) if self._is_kept else None
            self._open[target, kind] = Cache(self._root, path, self._stamps)
        return self._open[target, kind]

    def save(self, target: Target | None) -> None:
        for key in [key for key in list(self._open) if target in (None, key[0])]:
            if cache := self._open.pop(key, None):
                cache.save()


def _report_fields(report: Report) -> dict[str, Any]:
    return {
        "tests": report.tests,
        "cells": {test: cell_fields(cell) for test, cell in report.cells.items()},
        "uncollected": {path: cell_fields(cell) for path, cell in report.uncollected.items()},
        "extras": report.extras,
        "facts": report.facts,
    }


def _read_report(fields: dict[str, Any]) -> Report:
    return Report(
        {test: Collected(*place) for test, place in fields["tests"].items()},
        {test: read_cell(cell) for test, cell in fields["cells"].items()},
        {path: read_cell(cell) for path, cell in fields["uncollected"].items()},
        dict(fields["extras"]),
        dict(fields["facts"]),
    )
