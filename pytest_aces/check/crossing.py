"""Run one version's tests on the other version's code."""

from __future__ import annotations

import ast
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import NamedTuple

from pytest_aces.check.changed_code import ChangedCode
from pytest_aces.check.pairing import Tests
from pytest_aces.check.renames import translated
from pytest_aces.core.matrix import Cell, Outcome
from pytest_aces.core.node_id import NodeId
from pytest_aces.core.overlay import Overlay
from pytest_aces.core.source.forgiving import with_forgiving_imports
from pytest_aces.core.source.python_file import Function, Scope, Source
from pytest_aces.core.source.versions import Version
from pytest_aces.core.target import Target
from pytest_aces.execution.engine import Engine
from pytest_aces.execution.remedies import explain_refusal
from pytest_aces.execution.report import Report
from pytest_aces.execution.selection import Doctest, Selection


class Translation(NamedTuple):
    """How one version's tests are fitted to the other version's code."""

    renames: Mapping[str, str] = MappingProxyType({})
    #: For each changed file of tests, what it is in the other version.
    counterparts: Mapping[str, Source | None] = MappingProxyType({})


@dataclass
class Crossing:
    chosen: Selection
    report: Report = field(default_factory=Report)
    passed: set[str] = field(default_factory=set)
    failed: dict[str, Cell] = field(default_factory=dict)
    #: These fail only because that code lacks a name or a parameter.
    lacking: dict[str, Cell] = field(default_factory=dict)
    #: These may have failed only for what they were refused, which is given as a predicate.
    refused: dict[str, str] = field(default_factory=dict)

    @property
    def failures(self) -> dict[str, Cell]:
        return self.failed | self.lacking

    def add(self, test: str, cell: Cell | None, code: ChangedCode) -> None:
        if cell and cell.outcome is Outcome.PASSED:
            self.passed.add(test)
        elif cell and cell.outcome.is_failure:
            (self.lacking if code.is_lacking(cell) else self.failed)[test] = cell


def cross(
    engine: Engine,
    chosen: Selection,
    tests: Tests,
    code: ChangedCode,
    names: Translation,
    variant: str = "",
    wanted: Collection[str] | None = None,
) -> Crossing:
    """Run the tests, and sort the ``wanted`` ones by outcome. A variant has them traced."""

    def run(chosen: Selection) -> Report:
        if variant:
            return engine.reach(chosen, real=True, statements_of=["*"], variant=variant)
        return engine.cells(chosen, real=True)

    wanted = (chosen.only or ()) if wanted is None else wanted
    in_docstrings = [test for test in wanted if tests.places[test].is_docstring]
    chosen = chosen.just([t for t in chosen.only or () if not tests.places[t].is_docstring])
    if not wanted:
        return Crossing(chosen)
    chosen = chosen.on(_renamed(tests.version | chosen.overlay, names))
    report = run(chosen) if chosen.only else Report()
    if report.broken:
        files = {*names.counterparts, *report.uncollected}
        lenient = with_forgiving_imports(tests.version | chosen.overlay, files, names.counterparts)
        report = run(chosen := chosen.on(lenient))
    found = Crossing(chosen, report)
    for test in wanted:
        if test in in_docstrings:
            doctest = doctest_of(tests.version, test)
            found.add(test, run_docstring(engine, doctest, chosen.overlay, real=True), code)
            continue
        cell = report.cell(test, tests.places[test].path)
        why = explain_refusal(report.seen(test).refused, engine.root)
        if cell and cell.outcome.is_failure and why:
            found.refused[test] = why
        else:
            found.add(test, cell, code)
    return found


def _renamed(version: Version, names: Translation) -> Overlay:
    sources = (
        (version.source(p), other) for p, other in names.counterparts.items() if names.renames
    )
    pairs = ((old, translated(old, other, names.renames)) for old, other in sources if old)
    return Overlay({new.name: new.data for old, new in pairs if new is not old})


def doctest_of(version: Version, test: str) -> Doctest | None:
    """Return a doctest's examples.

    They have to go apart from its file, which holds the code too.
    """
    path, names, _ = NodeId.parse(test)
    if not (source := version.source(path)):
        return None
    dotted = names[-1].split(".")
    # The id starts with the module's name, which we do not know.
    for parts in (dotted[start:] for start in range(1, len(dotted) + 1)):
        nodes: list[Function | Scope] = [*source.definitions(parts), *source.scopes(parts)]
        if docstrings := [text for n in nodes if (text := ast.get_docstring(n, clean=False))]:
            return Doctest(Target(path, ".".join(parts) or "module"), docstrings[-1])
    return None


def run_docstring(
    engine: Engine, doctest: Doctest | None, overlay: Overlay, *, real: bool = False
) -> Cell | None:
    if doctest is None:
        return None
    report = engine.cells(Selection(doctest, overlay), real=real)
    return next(iter(report.cells.values()), None) or report.cell("", doctest.target.path)
