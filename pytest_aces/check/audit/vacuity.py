"""Which of the user's own tests check nothing, or only a type, in one version of the project."""

from __future__ import annotations

import functools
from collections.abc import Iterator

from pytest_aces.check.audit.survivors import WAYS, find_survivors
from pytest_aces.check.audit.wrong_bodies import Wiring
from pytest_aces.check.reader import Reader
from pytest_aces.core.matrix import Outcome
from pytest_aces.core.node_id import NodeId
from pytest_aces.core.overlay import Overlay
from pytest_aces.core.source.python_file import statements_within
from pytest_aces.core.target import Target
from pytest_aces.execution.engine import Engine
from pytest_aces.execution.report import Report
from pytest_aces.execution.selection import Turn, quick_selection


class Vacuity:
    def __init__(
        self,
        engine: Engine,
        suite: Report,
        reader: Reader,
        tests: list[str],
        version: Overlay | None = None,
    ) -> None:
        """``suite`` is a traced run of that version, in which ``tests`` passed."""
        self._engine, self._suite, self._reader = engine, suite, reader
        self._version = version or Overlay()
        #: The project's own files that the tests import.
        self.paths = self._project_files()
        ran = {test: {f.partition("::")[0] for f in suite.seen(test).functions} for test in tests}
        sources = map(reader.source, sorted(self.paths & set().union(*ran.values())))
        called = {function for test in tests for function in suite.seen(test).functions}
        wirings = {
            source.name: Wiring(
                source, [n for n in source.functions if f"{source.name}::{n}" in called]
            )
            for source in filter(None, sources)
        }
        private = [test for test in tests if not suite.lacked(test, suite.tests[test].path)]
        #: What the tests did with each way of going wrong, when those took turns in one process.
        self._turns: dict[str, Report] = {}
        # What a file works out as it is imported has to go wrong too, which takes a new process.
        early = [
            t
            for t in private
            if suite.seen(suite.tests[t].path).functions & suite.seen(t).functions
        ]
        later = [test for test in private if test not in early]
        first = find_survivors(wirings, later, self._run_in_turns, mutates=False)
        # A test may have passed there only thanks to what an earlier turn left in a cache.
        doubted = [*early, *first.calling, *first.idle, *first.weak(reader)]
        survivors = find_survivors(wirings, doubted, self._run_wrong)
        self.calls = first.calls | survivors.calls
        #: Those of which the wrong bodies show nothing, for or against.
        self.untried = first.untried | survivors.untried

        found = survivors.accused(reader) | dict(self._never_checking(tests))
        found |= {test: why for test in tests if (why := reader.why_void(test))}
        for test in (test for test in survivors.idle if ran[test].isdisjoint(self.paths)):
            found |= {test: why} if (why := reader.why_empty(test, self.functions)) else {}
        for test in (*survivors.calling, *survivors.idle):
            found |= {test: why} if (why := self._why_replaced(test)) else {}
        #: Both with the reasons.
        self.vacuous = _in_all_cases(found, tests)
        weak = _in_all_cases(survivors.weak(reader) | found, tests)
        self.weak = {test: why for test, why in weak.items() if test not in found}

    @functools.cached_property
    def functions(self) -> dict[str, Target]:
        """All of the project's, by qualified name."""
        sources = filter(None, map(self._reader.source, sorted(self.paths)))
        return {name: Target(source.name, name) for source in sources for name in source.functions}

    def _project_files(self) -> set[str]:
        # A doctest's file is the project's own, and its id has a dotted name.
        places = self._suite.tests.items()
        tests = {p.path for t, p in places if "." not in "".join(NodeId.parse(t).names[-1:])}
        return {
            path for path in self._suite.imported - tests if not self._reader.is_test_side(path)
        }

    def _why_replaced(self, test: str) -> str | None:
        """Say which function it means to test though a mock answers for that, or return None."""
        ran = {Target.from_id(function).parts[-1] for function in self._suite.seen(test).functions}
        for name in sorted(self._reader.patched_calls(test) - ran):
            if any(target.parts[-1] == name for target in self.functions.values()):
                return f"It never runs {name}, because a mock replaces it."
        return None

    def _run_in_turns(self, overlay: Overlay, variant: str, tests: list[str]) -> Report:
        if not self._turns:
            chosen = quick_selection(self._suite, set(tests)).on(self._version | overlay)
            turns = [Turn(chosen.only or (), way, spares_failed=True) for way in WAYS]
            self._turns = dict(zip(WAYS, self._engine.in_turns(chosen, turns), strict=True))
        report = self._turns[variant]
        if left := [test for test in tests if test not in report.cells]:
            report.extend(self._run_wrong(overlay, variant, left))
        return report

    def _run_wrong(self, overlay: Overlay, variant: str, tests: list[str]) -> Report:
        chosen = quick_selection(self._suite, set(tests)).on(self._version | overlay)
        return self._engine.on_wrong_code(chosen, variant=variant)

    def _never_checking(self, tests: list[str]) -> Iterator[tuple[str, str]]:
        """Trace the tests whose checks all lie in loops or branches."""
        reader = self._reader
        doubtful = {test: checks for test in tests if (checks := reader.conditional_checks(test))}
        if not doubtful:
            return
        functions = sorted({reader.made_of(test)[0] for test in doubtful})
        chosen = quick_selection(self._suite, doubtful).on(self._version)
        report = self._engine.reach(chosen, real=True, statements_of=functions)
        for test, checks in doubtful.items():
            function, seen = Target.from_id(reader.made_of(test)[0]), report.seen(test)
            source = reader.source(function.path)
            numbered = enumerate(
                statements_within(source.definitions(function.parts) if source else [])
            )
            keys = {f"{function.id}:{number}" for number, node in numbered if node in checks}
            has_passed = test in report.cells and report.cells[test].outcome is Outcome.PASSED
            if has_passed and function.id in seen.functions and keys.isdisjoint(seen.statements):
                yield test, f"Its check on line {checks[0].lineno} never runs, nor does any other."


def _in_all_cases(reasons: dict[str, str], tests: list[str]) -> dict[str, str]:
    """Keep the reasons that hold for every case, since one case may well have nothing to check."""
    cleared = {NodeId.parse(test).function for test in tests if test not in reasons}
    return {
        test: why for test, why in reasons.items() if NodeId.parse(test).function not in cleared
    }
