"""Audit the untrusted tests among the user's own, and infer their targets."""

from __future__ import annotations

import dataclasses
import functools
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator

from pytest_aces.check.audit.flakiness import flaky_among, repeat
from pytest_aces.check.audit.vacuity import Vacuity
from pytest_aces.check.reader import Reader
from pytest_aces.core.digests import digest
from pytest_aces.core.matrix import CURRENT, Cell, Column, Matrix, Outcome, Row
from pytest_aces.core.node_id import NodeId
from pytest_aces.core.target import Target
from pytest_aces.execution.engine import Engine
from pytest_aces.execution.remedies import explain_difference
from pytest_aces.execution.report import Report
from pytest_aces.execution.selection import quick_selection
from pytest_aces.execution.survey import expected_outcomes

#: Repeats may take a quarter of the suite's time, and at least this many seconds.
_LEAST_BUDGET = 5.0
SKIPPED = "It is skipped, or expected to fail."


class SuiteAudit:
    """A test is judged as a whole: a check on any function that it calls clears it."""

    def __init__(
        self,
        engine: Engine,
        suite: Report,
        reader: Reader,
        untrusted: Collection[str] = (),
        proven: Collection[str] = (),
    ) -> None:
        """``suite`` is a survey of the code on disk. ``proven`` tests need no wrong bodies."""
        self._engine, self.suite, self._reader = engine, suite, reader
        self._untrusted = set(untrusted)
        self._expected = expected_outcomes(engine, suite)
        self._tests = [test for test in suite.cells if test in self._untrusted]
        self.vacuous: dict[str, str] = {}
        self.weak: dict[str, str] = {}
        self.flaky: dict[str, str] = {}
        #: The function that each test is about, where there is one.
        self.subjects: dict[str, Target] = {}
        if self._tests:
            self._audit(proven)

    def mark(self, matrix: Matrix) -> Matrix:
        columns = (self.marked(c, c.id) if c.id in self._untrusted else c for c in matrix.columns)
        return dataclasses.replace(matrix, columns=tuple(columns))

    def marked(self, column: Column, test: str) -> Column:
        """Return the column as a generated test, with what was found of it."""
        vacuous, flaky, weak = (found.get(test) for found in (self.vacuous, self.flaky, self.weak))
        return dataclasses.replace(column, anchor=False, vacuous=vacuous, flaky=flaky, weak=weak)

    def matrices(self, targets: Collection[Target]) -> Iterator[Matrix]:
        """Yield a matrix for each target with no pool. Its one row is what the survey saw."""
        suite, columns = self.suite, defaultdict(list)
        for test in suite.cells:
            if test in self.subjects:
                columns[self.subjects[test].id].append(test)
            for function in suite.seen(test).functions if test not in self._untrusted else ():
                columns[function].append(test)
        for target in targets:
            tests = columns[target.id]
            cells = (suite.cells[t] if self._agrees(t) else Cell(Outcome.NOT_RUN) for t in tests)
            row = Row(
                CURRENT, tuple(cells), digest=digest(self._reader.version.read(target.path) or b"")
            )
            places = tuple(Column(test, True, *suite.tests[test][:2]) for test in tests)
            yield self.mark(Matrix(target.id, places, (row,)))

    def unplaced(self, judged: Collection[str], otherwise: str) -> dict[str, str]:
        """Return the untrusted tests that are among no target's ``judged`` tests, with
        the reasons.
        """
        suite, reasons = self.suite, {}
        for test in (test for test in self._tests if test not in judged):
            if self._expected[test] is Outcome.SKIPPED:
                reasons[test] = SKIPPED
            elif not self._agrees(test):
                path, expected = suite.tests[test].path, self._expected[test]
                why = explain_difference(suite, test, path, expected, self._engine.root)
                reasons[test] = f"It {why}."
            else:
                reasons[test] = otherwise
        return reasons

    def _agrees(self, test: str) -> bool:
        return self.suite.cells[test].outcome is self._expected[test]

    def _audit(self, proven: Collection[str]) -> None:
        self._engine.stage("looking for flaky tests")
        self.flaky = self._find_flaky()
        self._engine.stage("looking for tests that check nothing")
        passing = [
            test
            for test in self._tests
            if test not in self.flaky and self._expected[test] is Outcome.PASSED
            if self._agrees(test) and test not in proven
        ]
        found = Vacuity(self._engine, self.suite, self._reader, passing)
        self.vacuous, self.weak, self._paths = found.vacuous, found.weak, found.paths
        self._find_subjects(found)

    def _find_flaky(self) -> dict[str, str]:
        """Repeat tests.

        The survey was the first repeat, with another seed than the user's run had.
        """

        def run(seed: int, tests: list[str], *, fresh: bool) -> Report:
            chosen = quick_selection(self.suite, tests)
            return self._engine.cells(chosen, real=True, seed=seed, fresh=fresh)

        suite, reader = self.suite, self._reader
        able = {t: suite.cells[t].seconds for t in self._tests if not suite.seen(t).refused}
        # Only a fresh interpreter orders its sets differently.
        differing = {
            t: s for t, s in able.items() if not self._agrees(t) or suite.seen(t).needs_lines
        }
        tally = repeat(differing, functools.partial(run, fresh=True))
        chancy = {
            t: s for t, s in able.items() if t not in tally and reader.may_depend_on_chance(t)
        }
        budget = max(_LEAST_BUDGET, sum(cell.seconds for cell in suite.cells.values()) / 4)
        return flaky_among(tally | repeat(chancy, functools.partial(run, fresh=False), budget))

    def _ran(self, test: str) -> list[Target]:
        targets = map(Target.from_id, sorted(self.suite.seen(test).functions))
        return [target for target in targets if target.path in self._paths]

    def _find_subjects(self, found: Vacuity) -> None:
        by_file: dict[str, Counter[Target]] = defaultdict(Counter)
        for test in self._tests:
            targets = list(map(Target.from_id, found.calls.get(test, ())))
            words = set(re.findall(r"\w+", self._reader.of(test)))
            # What a test names is nearer its subject than a wrapper that happens to run first.
            ran = [target for target in self._ran(test) if words.issuperset(target.parts[-1:])]
            ran = ran if ran or targets else self._ran(test)
            if options := list(dict.fromkeys([*ran, *targets])):
                self.subjects[test] = max(options, key=lambda t: _aptness(t, test, t in targets))
                by_file[NodeId.parse(test).path][self.subjects[test]] += 1
        # A finding needs a place in the report even when the test calls nothing.
        for test in sorted((self.vacuous | self.flaky | self.weak).keys() - self.subjects.keys()):
            text, functions = self._reader.of(test), found.functions
            named = [target for name, target in functions.items() if name in text]
            nearby = [target for target, _ in by_file[NodeId.parse(test).path].most_common(1)]
            for target in [*named, *nearby, *self.subjects.values(), *functions.values()][:1]:
                self.subjects[test] = target


def _aptness(target: Target, test: str, is_called_directly: bool) -> tuple[int, bool, bool]:
    name = target.parts[-1]
    is_in_name = name.strip("_").lower() in NodeId.parse(test).qualname.lower()
    return len(name) * is_in_name, not name.startswith("_"), is_called_directly
