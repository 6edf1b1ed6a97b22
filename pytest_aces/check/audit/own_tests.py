"""Audit the untrusted tests among the user's own, and infer their targets."""

from __future__ import annotations

import dataclasses
import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator

from pytest_aces.check.audit.second_look import SecondLook
from pytest_aces.check.audit.vacuity import Vacuity
from pytest_aces.check.reader import Reader
from pytest_aces.core.digests import digest
from pytest_aces.core.matrix import CURRENT, Cell, Column, Matrix, Outcome, Row
from pytest_aces.core.node_id import NodeId
from pytest_aces.core.target import Target
from pytest_aces.execution.engine import Engine
from pytest_aces.execution.remedies import explain_difference
from pytest_aces.execution.report import Report
from pytest_aces.execution.survey import expected_outcomes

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
        bystanders: Collection[str] = (),
        *,
        is_chancy: bool = False,
    ) -> None:
        """``suite`` is a survey of the code on disk. ``proven`` tests need no wrong bodies.

        ``bystanders`` are trusted, and only join the second look. ``is_chancy`` says that the code
        seems to use chance.
        """
        self._engine, self.suite, self._reader = engine, suite, reader
        self._untrusted = set(untrusted)
        self._expected = expected_outcomes(engine, suite)
        self._tests = [test for test in suite.cells if test in self._untrusted]
        self.vacuous: dict[str, str] = {}
        self.weak: dict[str, str] = {}
        self.flaky: dict[str, str] = {}
        #: The function that each test is about, where there is one.
        self.subjects: dict[str, Target] = {}
        #: Why each of those that pass for the user does not for us, as a predicate.
        self.unseen = {
            test: explain_difference(suite, test, place.path, Outcome.PASSED, engine.root)
            for test, place in suite.tests.items()
            if test in self._untrusted and self._expected.get(test) is Outcome.PASSED
            if not self._agrees(test)
        }
        self.look = SecondLook(engine, suite, reader)
        self._look_again([*self._tests, *bystanders], is_chancy=is_chancy)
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
        self.flaky = {test: why for test, why in self.look.flaky.items() if test in self._untrusted}
        self._engine.stage("looking for tests that check nothing")
        passing = [
            test
            for test in self._tests
            if test not in self.flaky and self._expected[test] is Outcome.PASSED
            if self._agrees(test) and test not in proven
        ]
        found = Vacuity(self._engine, self.suite, self._reader, passing)
        self.vacuous, self.weak, self._paths = found.vacuous, found.weak, found.paths
        hollow = self.look.hollow.keys() & self._untrusted - self.flaky.keys()
        self.vacuous = {test: self.look.hollow[test] for test in sorted(hollow)} | self.vacuous
        self._find_subjects(found)

    def _look_again(self, tests: list[str], *, is_chancy: bool) -> None:
        """Repeat tests. The survey was the first repeat, with another seed than the user's run."""
        suite = self.suite
        able = {t: suite.cells[t].seconds for t in tests if not suite.seen(t).refused}
        if not able:
            return
        self._engine.stage("looking for flaky tests")
        differing = {
            test: seconds
            for test, seconds in able.items()
            if test in self._untrusted and (not self._agrees(test) or suite.seen(test).needs_lines)
        }
        self.look.repeat_apart(differing, math.inf, fresh=True)
        ran = [t for t in able if self._agrees(t) and self._expected[t] is not Outcome.SKIPPED]
        self.look.take([t for t in ran if t not in self.look.flaky], ran if is_chancy else ())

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
