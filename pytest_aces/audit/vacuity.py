"""Run tests against wrong bodies. One that notices none of them checks nothing."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field

from pytest_aces.audit.reading import Reader
from pytest_aces.audit.wiring import Wiring
from pytest_aces.execution.job import Report
from pytest_aces.matrix import Cell, Outcome

#: Takes the files to substitute and the tests to run.
Run = Callable[[dict[str, bytes], list[str]], Report]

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
    #: These call no wired function at all.
    idle: list[str] = field(default_factory=list)

    def accused(self, reader: Reader) -> dict[str, str]:
        """With the reasons. Some tests check a thing that no wrong body touches."""
        return {
            test: self._reason(test)
            for test, names in self.calling.items()
            if not reader.watches_side_channels(test)
            if not (all(n.endswith(".__init__") for n in names) and reader.checks_an_object(test))
        }

    def _reason(self, test: str) -> str:
        names = sorted({name.partition("::")[2] for name in self.calling[test]})
        raising = ", and even when it raises" if test in self.swallowing else ""
        return f"It passes whatever {' or '.join(names[:3])} returns{raising}."


def called(report: Report, test: str) -> list[str]:
    """The ids of the wired functions that the test called itself, in order."""
    words = report.extras.get(test, {})
    return [word.removeprefix("called:") for word in words if word.startswith("called:")]


def is_failed_check(cell: Cell) -> bool:
    is_doctest = " gave " in cell.detail and ":" not in cell.detail.partition(" gave ")[2]
    return cell.outcome is Outcome.FAILED and (cell.detail.startswith(_CHECKS) or is_doctest)


def find_survivors(wirings: Mapping[str, Wiring], tests: Collection[str], run: Run) -> Survivors:
    """Each run is only for the tests that have noticed nothing so far, which soon are few."""
    left = list(tests)
    procedures = {name for wiring in wirings.values() for name in wiring.procedures}
    validators = {name for wiring in wirings.values() for name in wiring.validators}
    calls: dict[str, list[str]] = {test: [] for test in left}

    def attempt(sources: dict[str, bytes], clears: Callable[[str, Cell], bool]) -> Report:
        report = run(sources, left) if left else Report()
        for test in left:
            calls[test] += called(report, test)
        # A test that did not run has shown nothing, and must not be accused.
        unknown = Cell(Outcome.NOT_RUN)
        left[:] = [t for t in left if not clears(t, report.cells.get(t, unknown))]
        return report

    def way(name: str) -> dict[str, bytes]:
        return {path: wiring.going_wrong(name) for path, wiring in wirings.items()}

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
        return (by_any_failure if other.extra(test, "opaque") else by_a_check)(test, cell)

    other = attempt(way("other"), by_any_failure)
    attempt(way("empty"), by_any_failure)
    attempt(way("idle"), by_missing_an_effect)
    attempt(way("stand-in"), by_rejecting_the_stand_in)
    attempt(way("fickle"), by_any_failure)
    attempt(way("meddle"), by_missing_an_effect)
    for number in range(_MUTATIONS):
        if wanted := {name for test in left for name in calls[test]}:
            mutants = {path: wiring.mutated(number, wanted) for path, wiring in wirings.items()}
            attempt(mutants, lambda test, cell: is_failed_check(cell))
    # That a validator does not raise is all there is to check.
    raising = attempt(
        way("raise"),
        lambda test, cell: not validators.isdisjoint(calls[test]) and by_any_failure(test, cell),
    )
    return Survivors(
        calling={test: calls[test] for test in left if calls[test]},
        swallowing={
            t for t in left if t in raising.cells and not raising.cells[t].outcome.is_failure
        },
        idle=[test for test in left if not calls[test]],
    )
