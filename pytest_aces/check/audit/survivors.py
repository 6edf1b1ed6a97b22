"""Run tests against wrong bodies. One that notices none of them checks nothing."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field

from pytest_aces.check.audit.wrong_bodies import Wiring
from pytest_aces.check.reader import Reader
from pytest_aces.core.matrix import Cell, Outcome
from pytest_aces.core.overlay import Overlay
from pytest_aces.core.target import Target
from pytest_aces.execution.report import Report

#: Takes an overlay, its variant and the tests to run.
Run = Callable[[Overlay, str, list[str]], Report]

#: The variants that ``find_survivors`` asks for, in its order. ``misbehaviour`` has what each does.
WAYS = ("other", "empty", "idle", "stand-in", "fickle", "meddle", "raise")
_MUTATIONS = 4
_FINISHED = (Outcome.PASSED, Outcome.FAILED, Outcome.ERROR)
_CHECKS = ("assert ", "AssertionError", "Failed", "ExceptionGroup", "BaseExceptionGroup")


@dataclass
class Survivors:
    """The tests that passed on every wrong body."""

    #: With the ids of the functions that they call.
    calling: dict[str, list[str]] = field(default_factory=dict)
    #: Of those, the ones that pass even when the function raises.
    swallowing: set[str] = field(default_factory=set)
    #: And the ones that broke, by no check that we know, when a function did nothing.
    choking: set[str] = field(default_factory=set)
    #: These call no wired function at all.
    idle: list[str] = field(default_factory=list)
    #: For every test, survivor or not, the wired functions that it was seen to call.
    calls: dict[str, list[str]] = field(default_factory=dict)
    #: These passed on wrong values of the right type, and noticed only something cruder.
    crude: list[str] = field(default_factory=list)
    #: These were let off only because a wrong body kept them from running.
    untried: set[str] = field(default_factory=set)

    def accused(self, reader: Reader) -> dict[str, str]:
        """Return the vacuous tests and why. Some tests check a thing that no wrong body touches."""
        return {
            test: self._reason(test)
            for test, names in self.calling.items()
            if not (test in self.choking and any(c.strength for c in reader.asked_checks(test)))
            if not reader.checks_more_than_results(test, _spoken(names))
            if not (all(n.endswith(".__init__") for n in names) and reader.checks_an_object(test))
        }

    def weak(self, reader: Reader) -> dict[str, str]:
        return {
            test: f"It checks only the type or the presence of what {self._names(test)} returns, "
            "and passed on every wrong value."
            for test in self.crude
            if reader.checks_only_shapes(test, _spoken(self.calls[test]))
        }

    def _reason(self, test: str) -> str:
        raising = ", and even when it raises" if test in self.swallowing else ""
        return f"It passes whatever {self._names(test)} returns{raising}."

    def _names(self, test: str) -> str:
        return " or ".join(sorted({Target.from_id(name).qualname for name in self.calls[test]})[:3])


def _spoken(functions: list[str]) -> set[str]:
    """Return what a test calls them by. A constructor goes by its class."""
    parts = (Target.from_id(function).parts for function in functions)
    return {names[-2] if names[-1] in ("__init__", "__new__") else names[-1] for names in parts}


def _called(report: Report, test: str) -> list[str]:
    """Return the ids of the wired functions that the test called itself, in order."""
    words = report.seen(test).marks
    return [word.removeprefix("called:") for word in words if word.startswith("called:")]


def is_failed_check(cell: Cell) -> bool:
    is_doctest = " gave " in cell.detail and ":" not in cell.detail.partition(" gave ")[2]
    return cell.outcome is Outcome.FAILED and (cell.detail.startswith(_CHECKS) or is_doctest)


def find_survivors(
    wirings: Mapping[str, Wiring], tests: Collection[str], run: Run, *, mutates: bool = True
) -> Survivors:
    """Try wrong bodies, each only on the tests that have noticed nothing so far."""
    left = list(tests)
    procedures = {name for wiring in wirings.values() for name in wiring.procedures}
    validators = {name for wiring in wirings.values() for name in wiring.validators}
    calls: dict[str, list[str]] = {test: [] for test in left}
    untried: set[str] = set()

    wired = Overlay({path: wiring.wired for path, wiring in wirings.items()})

    def attempt(way: str, clears: Callable[[str, Cell], bool], overlay: Overlay = wired) -> Report:
        report = run(overlay, way, left) if left else Report()
        for test in left:
            calls[test] += _called(report, test)
        # A test that did not run has shown nothing, and must not be accused.
        unknown = Cell(Outcome.NOT_RUN)
        cleared = {t for t in left if clears(t, report.cells.get(t, unknown))}
        untried.update(cleared - report.cells.keys())
        left[:] = [t for t in left if t not in cleared]
        return report

    def by_any_failure(test: str, cell: Cell) -> bool:
        return cell.outcome is not Outcome.PASSED

    def by_a_check(test: str, cell: Cell) -> bool:
        # Choking on a value of the wrong type is no check.
        return is_failed_check(cell) or cell.outcome not in _FINISHED

    def by_missing_an_effect(test: str, cell: Cell) -> bool:
        only_procedures = procedures.issuperset(calls[test])
        return (by_any_failure if only_procedures else by_a_check)(test, cell)

    def by_rejecting_the_stand_in(test: str, cell: Cell) -> bool:
        # With no wrong value of the right type tried, it may have choked on the way to a check.
        return (by_any_failure if "opaque" in other.seen(test).marks else by_a_check)(test, cell)

    other = attempt("other", by_any_failure)
    attempt("empty", by_any_failure)
    fooled = [
        test
        for test in left
        if not procedures.issuperset(calls[test]) and "opaque" not in other.seen(test).marks
    ]
    idle = attempt("idle", by_missing_an_effect)
    stand_in = attempt("stand-in", by_rejecting_the_stand_in)
    crude = [test for test in fooled if test not in left]
    attempt("fickle", by_any_failure)
    attempt("meddle", by_missing_an_effect)
    for number in range(_MUTATIONS if mutates else 0):
        if wanted := {name for test in left for name in calls[test]}:
            paths = {Target.from_id(name).path for name in wanted}
            mutants = {path: wirings[path].mutated(number, wanted) for path in sorted(paths)}
            attempt("", lambda test, cell: is_failed_check(cell), Overlay(mutants))
    # That a validator does not raise is all there is to check.
    raising = attempt(
        "raise",
        lambda test, cell: not validators.isdisjoint(calls[test]) and by_any_failure(test, cell),
    )
    return Survivors(
        calling={test: calls[test] for test in left if calls[test]},
        swallowing={
            t for t in left if t in raising.cells and not raising.cells[t].outcome.is_failure
        },
        choking={t for r in (idle, stand_in) for t, c in r.cells.items() if c.outcome.is_failure},
        idle=[test for test in left if not calls[test]],
        calls=calls,
        crude=crude,
        untried=untried,
    )
