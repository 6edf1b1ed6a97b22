"""Read a worker's events into a report, as they arrive."""

from __future__ import annotations

import contextlib
import json
from pathlib import Path
from typing import Any

from pytest_aces.execution.job import Collected, Report
from pytest_aces.execution.process import write_anew
from pytest_aces.matrix import Cell, Outcome

_OUTCOMES = {outcome.value: outcome for outcome in Outcome}
_decode = json.JSONDecoder().raw_decode


def read_cell(fields: list[Any]) -> Cell:
    return Cell(_OUTCOMES[fields[0]], *fields[1:])


def cell_fields(cell: Cell) -> list[Any]:
    return [cell.outcome, cell.detail, cell.own_fault, cell.xfailed, cell.seconds, cell.line]


class Transcript:
    def __init__(self, path: Path) -> None:
        self.report = Report()
        #: What the worker is at: ``collecting`` and a file, ``start`` and a test, or ``done``.
        self.step: tuple[str, str] = ("collecting", "")
        self.has_collected = self.is_in_shared_fixture = False
        self._path = path
        self._position = 0
        self._is_frozen = False
        write_anew(path, b"")

    def freeze(self) -> None:
        """Read no further: a test that ends as it is stopped must not get the next one blamed."""
        self._is_frozen = True

    def catch_up(self) -> bool:
        """Whether the worker has moved on to another step."""
        if self._is_frozen:
            return False
        with open(self._path, "rb") as file:
            file.seek(self._position)
            whole, newline, _ = file.read().rpartition(b"\n")
        self._position += len(whole + newline)
        before = self.step
        for line in whole.decode(errors="replace").split("\n"):
            # A candidate can write rubbish to any descriptor.
            with contextlib.suppress(ValueError, TypeError, LookupError):
                self._take(*_decode(line)[0])
        return self.step is not before

    def _take(
        self,
        kind: str,
        subject: Any = "",
        cell: Any = None,
        extras: Any = None,
        following: str = "",
    ) -> None:
        report = self.report
        if kind in ("start", "collecting", "done"):
            self.step = kind, subject
        elif kind == "fixture":
            # The test's own time starts when the fixture is ready.
            self.is_in_shared_fixture, self.step = subject, (self.step[0], self.step[1])
        elif kind in ("cell", "uncollected"):
            (report.cells if kind == "cell" else report.uncollected)[subject] = read_cell(cell)
            if extras:
                report.extras[subject] = extras
            if following:
                self.step = "start", following
        elif kind == "tests":
            report.tests = {test: Collected(*place) for test, *place in subject}
            self.has_collected = True
        elif kind == "lines":
            for test, lines in subject.items():
                report.extras.setdefault(test, {})["lines"] = lines
        elif kind == "facts":
            report.facts.update(subject)
        elif kind == "input":
            report.inputs.add(subject)
