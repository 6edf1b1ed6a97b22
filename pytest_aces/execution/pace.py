"""What earlier jobs tell about later ones: how long to wait, and what to load ahead."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from pytest_aces.core.matrix import Cell, Outcome
from pytest_aces.core.settings import DEFAULT_TIMEOUT
from pytest_aces.execution.job import Limits
from pytest_aces.execution.report import Report

#: A test gets this many times what it took before, since other workers slow it.
_MARGIN = 10
#: For a test of which nothing is known yet, unless the user has set a limit.
_PATIENCE = 600.0


class Pace:
    def __init__(self, timeout: float | None, plain: Mapping[str, Cell]) -> None:
        self._timeout, self._plain = timeout, plain
        #: What each of the user's tests takes on the code on disk.
        self.seconds = {test: cell.seconds for test, cell in plain.items()}
        self._start_seconds = self._fixture_seconds = 0.0
        #: The installed modules that the project's code will import.
        self.preload: list[str] = []

    def learn(self, report: Report) -> None:
        """Learn from a traced job on the user's own tests."""
        for test, cell in report.cells.items():
            if cell.outcome is not Outcome.TIMEOUT:
                self.seconds[test] = max(cell.seconds, self.seconds.get(test, 0.0))
        self._start_seconds = max(self._start_seconds, report.conditions.start_seconds)
        self._fixture_seconds = max(self._fixture_seconds, report.conditions.fixture_seconds)
        self.also_load(report.conditions.modules)

    def also_load(self, modules: Iterable[str]) -> None:
        self.preload = list(dict.fromkeys([*self.preload, *modules]))

    def usual(self) -> Limits:
        """Return limits that do not cut a slow test of the user's short, unless they chose so."""
        limit = self._timeout or DEFAULT_TIMEOUT
        slow = {t: s * _MARGIN for t, s in self.seconds.items() if s * _MARGIN > limit}
        start = limit + 5 + _MARGIN * self._start_seconds
        return Limits(
            limit, {} if self._timeout else slow, start, _MARGIN / 2 * self._fixture_seconds
        )

    def patient(self) -> Limits:
        """Return limits for the first look at the user's tests."""
        limit = self._timeout or DEFAULT_TIMEOUT
        by_test = {test: limit + 2 * _MARGIN * cell.seconds for test, cell in self._plain.items()}
        return Limits(self._timeout or _PATIENCE, by_test, _PATIENCE)

    def hurried(self, seconds: Mapping[str, float]) -> Limits:
        """Return limits for code that may well hang. ``seconds`` is what tests take."""
        usual, by_test = self.usual(), {t: 0.3 + _MARGIN * s for t, s in seconds.items()}
        return Limits(usual.test, by_test, usual.start, usual.fixture)
