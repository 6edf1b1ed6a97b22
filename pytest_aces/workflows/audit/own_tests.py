"""Audit the untrusted tests among the user's own, and infer their targets."""

from __future__ import annotations

import dataclasses
import functools
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator

from pytest_aces.candidates.wrong_bodies import Wiring
from pytest_aces.execution.engine import Engine
from pytest_aces.execution.report import Report
from pytest_aces.execution.selection import expected_outcomes, job_for
from pytest_aces.findings.test_text import Reader
from pytest_aces.source import project
from pytest_aces.source.python_file import Source
from pytest_aces.vocabulary.digests import digest
from pytest_aces.vocabulary.matrix import CURRENT, Cell, Column, Matrix, Outcome, Row
from pytest_aces.vocabulary.node_id import NodeId
from pytest_aces.vocabulary.overlay import Overlay
from pytest_aces.vocabulary.target import Target
from pytest_aces.workflows.audit.flakiness import flaky_among, repeat
from pytest_aces.workflows.audit.vacuity import find_survivors

#: Repeats may take a quarter of the suite's time, and at least this many seconds.
_LEAST_BUDGET = 5.0


class SuiteAudit:
    """A test is judged as a whole: a check on any function that it calls clears it."""

    def __init__(self, engine: Engine, suite: Report, untrusted: set[str]) -> None:
        """``suite`` is a survey of the code on disk."""
        self._engine, self._suite, self._untrusted = engine, suite, untrusted
        self._expected = expected_outcomes(engine, suite)
        self._reader = Reader(engine.root)
        self._tests = [test for test in suite.cells if test in untrusted]
        self.vacuous: dict[str, str] = {}
        self.flaky: dict[str, str] = {}
        #: The function that each test is about, where there is one.
        self.subjects: dict[str, Target] = {}
        if self._tests:
            self._sources = {source.name: source for source in self._project_files()}
            self._audit()

    def mark(self, matrix: Matrix) -> Matrix:
        columns = (
            dataclasses.replace(
                c, anchor=False, vacuous=self.vacuous.get(c.id), flaky=self.flaky.get(c.id)
            )
            if c.id in self._untrusted
            else c
            for c in matrix.columns
        )
        return dataclasses.replace(matrix, columns=tuple(columns))

    def matrices(self, targets: Collection[Target]) -> Iterator[Matrix]:
        """For targets with no pool. The one row of each is what the survey saw."""
        suite, columns = self._suite, defaultdict(list)
        for test in suite.cells:
            if test in self.subjects:
                columns[self.subjects[test].id].append(test)
            for function in suite.seen(test).functions if test not in self._untrusted else ():
                columns[function].append(test)
        for target in targets:
            tests = columns[target.id]
            cells = (suite.cells[t] if self._agrees(t) else Cell(Outcome.NOT_RUN) for t in tests)
            row = Row(CURRENT, tuple(cells), digest=digest(self._sources[target.path].data))
            places = tuple(Column(test, True, *suite.tests[test][:2]) for test in tests)
            yield self.mark(Matrix(target.id, places, (row,)))

    def unplaced(self, judged: Collection[str]) -> list[str]:
        """The untrusted tests that ran, and are among no target's ``judged`` tests."""
        cells = self._suite.cells
        return [
            t for t in self._tests if t not in judged and cells[t].outcome is not Outcome.SKIPPED
        ]

    def _project_files(self) -> Iterator[Source]:
        # A doctest's file is the project's own, and its id has a dotted name.
        places = self._suite.tests.items()
        tests = {p.path for t, p in places if "." not in "".join(NodeId.parse(t).names[-1:])}
        for path in sorted(self._suite.imported - tests):
            if not project.is_test_side(path) and (source := self._reader.source(path)):
                yield source

    def _agrees(self, test: str) -> bool:
        return self._suite.cells[test].outcome is self._expected[test]

    def _audit(self) -> None:
        self._engine.stage("looking for flaky tests")
        self.flaky = self._find_flaky()
        self._engine.stage("looking for tests that check nothing")
        passing = [
            test
            for test in self._tests
            if test not in self.flaky and self._expected[test] is Outcome.PASSED
            if self._agrees(test)
        ]
        ran = {function for test in self._tests for function in self._suite.seen(test).functions}
        functions = {
            name: Target(path, name)
            for path, source in self._sources.items()
            for name in source.functions
        }
        wirings = {
            path: Wiring(source)
            for path, source in self._sources.items()
            if any(f"{path}::{name}" in ran for name in source.functions)
        }
        survivors = find_survivors(wirings, passing, self._run_wrong)
        self.vacuous = survivors.accused(self._reader)
        for test in survivors.idle:
            if not self._ran(test) and (why := self._reader.why_empty(test, functions)):
                self.vacuous[test] = why
        self._find_subjects(survivors.calls, functions)

    def _find_flaky(self) -> dict[str, str]:
        """The survey was each test's first repeat, with another seed than in the user's run."""

        def run(seed: int, tests: list[str], *, fresh: bool) -> Report:
            job = job_for(self._suite, tests)
            return self._engine.run(dataclasses.replace(job, seed=seed, fresh=fresh, exact=False))

        suite, reader = self._suite, self._reader
        able = {t: suite.cells[t].seconds for t in self._tests if not suite.seen(t).refused}
        # Only a fresh interpreter orders its sets differently.
        differing = {test: seconds for test, seconds in able.items() if not self._agrees(test)}
        tally = repeat(differing, functools.partial(run, fresh=True))
        chancy = {
            t: s for t, s in able.items() if t not in tally and reader.may_depend_on_chance(t)
        }
        budget = max(_LEAST_BUDGET, sum(cell.seconds for cell in suite.cells.values()) / 4)
        return flaky_among(tally | repeat(chancy, functools.partial(run, fresh=False), budget))

    def _run_wrong(self, overlay: Overlay, variant: str, tests: list[str]) -> Report:
        job, pace = job_for(self._suite, set(tests)), self._engine.pace
        limits = pace.hurried({test: pace.seconds.get(test, 0.0) for test in job.only or ()})
        return self._engine.run(
            dataclasses.replace(job, overlay=overlay, variant=variant, exact=False, limits=limits)
        )

    def _ran(self, test: str) -> list[Target]:
        targets = map(Target.from_id, sorted(self._suite.seen(test).functions))
        return [target for target in targets if target.path in self._sources]

    def _find_subjects(self, calls: dict[str, list[str]], functions: dict[str, Target]) -> None:
        by_file: dict[str, Counter[Target]] = defaultdict(Counter)
        for test in self._tests:
            targets = list(map(Target.from_id, calls.get(test, ())))
            words = set(re.findall(r"\w+", self._reader.of(test)))
            # What a test names is nearer its subject than a wrapper that happens to run first.
            ran = [target for target in self._ran(test) if words.issuperset(target.parts[-1:])]
            ran = ran if ran or targets else self._ran(test)
            if options := list(dict.fromkeys([*ran, *targets])):
                self.subjects[test] = max(options, key=lambda t: _aptness(t, test, t in targets))
                by_file[NodeId.parse(test).path][self.subjects[test]] += 1
        # A finding needs a place in the report even when the test calls nothing.
        for test in sorted((self.vacuous | self.flaky).keys() - self.subjects.keys()):
            text = self._reader.of(test)
            named = [target for name, target in functions.items() if name in text]
            nearby = [target for target, _ in by_file[NodeId.parse(test).path].most_common(1)]
            for target in [*named, *nearby, *self.subjects.values(), *functions.values()][:1]:
                self.subjects[test] = target


def _aptness(target: Target, test: str, is_called_directly: bool) -> tuple[int, bool, bool]:
    name = target.parts[-1]
    is_in_name = name.strip("_").lower() in NodeId.parse(test).qualname.lower()
    return len(name) * is_in_name, not name.startswith("_"), is_called_directly
