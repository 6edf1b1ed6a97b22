"""Conclude something about each test, and say why in words that can be checked."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pytest_aces.matrix import CURRENT, Cell, Outcome
from pytest_aces.result import Verdict
from pytest_aces.scoring.groups import UNKNOWN
from pytest_aces.scoring.panel import Panel

#: A test is suspicious from this probability of being wrong, and right up to that one.
SUSPICIOUS_FROM = 0.8
RIGHT_UP_TO = 0.3


@dataclass(frozen=True)
class Finding:
    verdict: Verdict | None
    p_wrong: float | None
    reason: str


class Verdicts:
    def __init__(self, panel: Panel) -> None:
        self._panel = panel
        self._passed, self._failed = panel.evidence.passed, panel.evidence.failed

    def of(self, test: int) -> Finding:
        if self._panel.evidence.anchor[test]:
            return Finding(None, None, self._about_anchor(test))
        if fault := self._fault(test):
            return Finding(Verdict.BROKEN, 1.0, f"It cannot run on any candidate: {fault}")
        if not (self._passed[:, test] | self._failed[:, test]).any():
            return Finding(Verdict.UNDECIDED, None, "It was skipped or not run on every candidate.")
        p_wrong = round(float(self._panel.ranking.p_wrong[test]), 6)
        verdict, conclusion = self._conclude(test, p_wrong)
        sentences = [self._tally(test), self._values(test), conclusion]
        return Finding(verdict, p_wrong, " ".join(filter(None, sentences)))

    @cached_property
    def caveat(self) -> str | None:
        """Why this panel is no fit judge of any test, if it is not."""
        panel = self._panel
        if len({row.code or row.name for row in panel.rows}) < 2:
            return "One implementation is too few to tell a wrong test from a bug."
        if not self._passed.any():
            return "No candidate passes any test, so none looks right."
        return None

    def _conclude(self, test: int, p_wrong: float) -> tuple[Verdict, str]:
        current = self._panel.current
        if self.caveat:
            return Verdict.UNDECIDED, self.caveat
        if p_wrong >= SUSPICIOUS_FROM:
            pins = current is not None and self._passed[current, test]
            return Verdict.SUSPICIOUS, f"It may pin a bug in {CURRENT}." if pins else ""
        if p_wrong > RIGHT_UP_TO:
            return Verdict.UNDECIDED, "That is too little evidence either way."
        if current is not None and self._failed[current, test]:
            return Verdict.POSSIBLE_BUG, ""
        return Verdict.CONSISTENT, ""

    def _fault(self, test: int) -> str | None:
        """What stops the test from running, if that is so whichever candidate is there."""
        if self._passed[:, test].any():
            return None
        cells = [self._panel.rows[i].cells[test] for i in np.flatnonzero(self._failed[:, test])]
        if not cells or not all(map(_cannot_run, cells)):
            return None
        return Counter(cell.detail for cell in cells).most_common(1)[0][0] or "it is in error."

    def _about_anchor(self, test: int) -> str:
        if not self._passed[:, test].any():
            return "No candidate passes this anchor, so it is not counted."
        return f"{self._passed[:, test].sum()} of {len(self._passed)} candidates pass this anchor."

    def _tally(self, test: int) -> str:
        passes, failures = self._passed[:, test], self._failed[:, test]
        total = int(passes.sum() + failures.sum())
        if total == 1:
            name = self._panel.rows[int(np.argmax(passes | failures))].name
            return f"It ran only on {name}, which {'passes' if passes.any() else 'fails'} it."
        if not passes.any() or not failures.any():
            return f"All {total} candidates {'pass' if passes.any() else 'fail'} it."
        return f"{passes.sum()} of {total} candidates pass it."

    def _values(self, test: int) -> str:
        """What the best-ranked candidate that ran the test makes of its input."""
        panel = self._panel
        calls = panel.evidence.calls[test]
        if len(calls) != 1 or not self._failed[:, test].any():
            return ""
        values = panel.evidence.values[:, calls[0]]
        best = next((i for i in panel.order if values[i] != UNKNOWN), None)
        if best is None or not (value := panel.value(best, calls[0])):
            return ""
        verb = "raises" if value.raised else "gives"
        count = (values == values[best]).sum()
        return f"{panel.matrix.calls[calls[0]].text} {verb} {value.text} in {count}."


def _cannot_run(cell: Cell) -> bool:
    return cell.outcome is Outcome.ERROR or cell.own_fault
