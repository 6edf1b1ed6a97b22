"""Audit the untrusted tests among the user's own, and infer their targets."""

from __future__ import annotations

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator

from pytest_aces.audit.reading import Reader
from pytest_aces.audit.repeats import find_flaky
from pytest_aces.audit.vacuity import called, find_survivors
from pytest_aces.audit.wiring import Wiring
from pytest_aces.execution.anchors import traced_tests
from pytest_aces.execution.executor import Executor
from pytest_aces.execution.job import Report
from pytest_aces.matrix import CURRENT, Cell, Column, Matrix, Outcome, Row
from pytest_aces.pool import Pool, Target, project
from pytest_aces.pool.source import Source, digest


class SuiteAudit:
    """A test is judged as a whole: a check on any function that it calls clears it."""

    def __init__(self, executor: Executor) -> None:
        self._executor, self._survey = executor, executor.survey
        self._reader = Reader(executor.root)
        self._tests = [test for test in self._survey.report.cells if test in executor.untrusted]
        self.vacuous: dict[str, str] = {}
        self.flaky: dict[str, str] = {}
        #: The function that each test is about, where there is one.
        self.subjects: dict[str, Target] = {}
        self._traced_by_target: dict[Target, set[str]] = {}
        if self._tests:
            self._sources = {source.name: source for source in self._project_files()}
            self._audit()

    def mark(self, matrix: Matrix) -> Matrix:
        columns = (
            dataclasses.replace(c, vacuous=self.vacuous.get(c.id), flaky=self.flaky.get(c.id))
            if c.id in self._executor.untrusted
            else c
            for c in matrix.columns
        )
        return dataclasses.replace(matrix, columns=tuple(columns))

    def matrix(self, pool: Pool) -> Matrix:
        """For a target with no pool. Its one row is what the survey saw."""
        report, untrusted = self._survey.report, self._executor.untrusted
        anchors = traced_tests(pool.source, pool.target, self._survey) - untrusted
        tests = [t for t in report.cells if t in anchors or self.subjects.get(t) == pool.target]
        columns = tuple(Column(t, t in anchors, *report.tests[t][:2]) for t in tests)
        cells = tuple(
            report.cells[test] if self._survey.agrees(report, test) else Cell(Outcome.NOT_RUN)
            for test in tests
        )
        row = Row(CURRENT, cells, digest=digest(pool.source.data))
        return self.mark(Matrix(pool.target.id, columns, (row,)))

    def unplaced(self, judged: Collection[str]) -> list[str]:
        """The untrusted tests that ran, and are among no target's ``judged`` tests."""
        cells = self._survey.report.cells
        return [
            t for t in self._tests if t not in judged and cells[t].outcome is not Outcome.SKIPPED
        ]

    def _project_files(self) -> Iterator[Source]:
        report = self._survey.report
        traced = {path for test in report.cells for path in report.extra(test, "lines") or ()}
        paths = traced.union(report.facts.get("project_files", ()))
        # A doctest's file is the project's own, and its id has a dotted name.
        tests = {
            p.path for t, p in report.tests.items() if "." not in t.split("[")[0].split("::")[-1]
        }
        for path in sorted(paths - tests):
            if not project.is_test_side(path) and (source := self._reader.source(path)):
                yield source

    def _audit(self) -> None:
        survey, run = self._survey, self._executor.trials.run_own_tests
        wirings = {path: Wiring(source) for path, source in self._sources.items()}
        control = run({p: wiring.going_wrong("none") for p, wiring in wirings.items()}, self._tests)

        outcomes = {test: survey.report.cells[test].outcome for test in self._tests}
        self.flaky = find_flaky(
            outcomes, self._reader.may_depend_on_chance, self._executor.trials.repeat
        )
        # Those that the wiring itself upsets, or that need the other tests, cannot be audited.
        passing = [
            test
            for test in self._tests
            if test not in self.flaky and survey.expected[test] is Outcome.PASSED
            if survey.agrees(control, test)
        ]
        survivors = find_survivors(wirings, passing, run)
        self.vacuous = survivors.accused(self._reader)
        functions = {
            name: Target(path, name)
            for path, source in self._sources.items()
            for name in source.qualnames()
        }
        for test in survivors.idle:
            if not self._ran_project_code(test) and (
                why := self._reader.why_empty(test, functions)
            ):
                self.vacuous[test] = why
        self._find_subjects(control, functions)

    def _ran_project_code(self, test: str) -> bool:
        return not self._sources.keys().isdisjoint(self._survey.report.extra(test, "lines") or ())

    def _find_subjects(self, control: Report, functions: dict[str, Target]) -> None:
        by_file: dict[str, Counter[Target]] = defaultdict(Counter)
        for test in self._tests:
            targets = [Target(*name.split("::", 1)) for name in called(control, test)]
            text = self._reader.text(test)
            # What a test names is nearer its subject than a wrapper that happens to run first.
            ran = [
                target
                for name, target in functions.items()
                if name in text and test in self._traced(target)
            ]
            if options := list(dict.fromkeys([*ran, *targets])):
                self.subjects[test] = max(options, key=lambda t: _aptness(t, test, t in targets))
                by_file[test.partition("::")[0]][self.subjects[test]] += 1
        # A finding needs a place in the report even when the test calls nothing.
        for test in sorted((self.vacuous | self.flaky).keys() - self.subjects.keys()):
            text = self._reader.text(test)
            named = [target for name, target in functions.items() if name in text]
            nearby = [target for target, _ in by_file[test.partition("::")[0]].most_common(1)]
            for target in [*named, *nearby, *self.subjects.values(), *functions.values()][:1]:
                self.subjects[test] = target

    def _traced(self, target: Target) -> set[str]:
        if target not in self._traced_by_target:
            found = traced_tests(self._sources[target.path], target, self._survey)
            self._traced_by_target[target] = found
        return self._traced_by_target[target]


def _aptness(target: Target, test: str, is_called_directly: bool) -> tuple[int, bool, bool]:
    name = target.parts[-1]
    is_in_name = name.strip("_").lower() in test.partition("::")[2].partition("[")[0].lower()
    return len(name) * is_in_name, not name.startswith("_"), is_called_directly
