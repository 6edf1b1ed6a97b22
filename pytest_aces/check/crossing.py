"""Run one version's tests on the other version's code."""

from __future__ import annotations

import ast
from collections.abc import Collection
from dataclasses import dataclass, field

from pytest_aces.check.changed_code import ChangedCode
from pytest_aces.check.pairing import Tests
from pytest_aces.core.matrix import Cell, Outcome
from pytest_aces.core.node_id import NodeId
from pytest_aces.core.overlay import Overlay
from pytest_aces.core.source.excerpts import one_name_each
from pytest_aces.core.source.python_file import Function, Scope, Source
from pytest_aces.core.source.versions import Version
from pytest_aces.core.target import Target
from pytest_aces.execution.engine import Engine
from pytest_aces.execution.report import Report
from pytest_aces.execution.selection import Doctest, Selection


@dataclass
class Crossing:
    chosen: Selection
    passed: set[str] = field(default_factory=set)
    failed: dict[str, Cell] = field(default_factory=dict)
    #: These fail only because that code lacks a name or a parameter.
    lacking: dict[str, Cell] = field(default_factory=dict)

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
    changed_files: Collection[str],
    seed: int = 0,
) -> Crossing:
    in_docstrings = [test for test in chosen.only or () if tests.places[test].is_docstring]
    chosen = chosen.just([test for test in chosen.only or () if test not in in_docstrings])
    report = engine.cells(chosen, real=True, seed=seed) if chosen.only else Report()
    if overlay := forgiving(report, tests.version, changed_files):
        report = engine.cells(chosen := chosen.on(overlay), real=True, seed=seed)
    found = Crossing(chosen)
    for test in chosen.only or ():
        cell = report.cell(test, tests.places[test].path)
        # One that was refused another machine may have failed for that alone.
        if cell and not (cell.outcome.is_failure and report.seen(test).refused):
            found.add(test, cell, code)
    for test in in_docstrings:
        doctest = doctest_of(tests.version, test)
        found.add(test, run_docstring(engine, doctest, chosen.overlay, real=True, seed=seed), code)
    return found


def forgiving(report: Report, tests: Version, changed_files: Collection[str]) -> Overlay | None:
    """Return an overlay that lets files be imported despite a missing name, or None if all were."""
    if not report.broken:
        return None
    return with_forgiving_imports(tests, {*changed_files, *report.uncollected})


def with_forgiving_imports(version: Version, files: Collection[str]) -> Overlay:
    sources = filter(None, map(version.source, files))
    return Overlay({source.name: _forgiving(source) for source in sources})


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
    engine: Engine, doctest: Doctest | None, overlay: Overlay, *, real: bool = False, seed: int = 0
) -> Cell | None:
    if doctest is None:
        return None
    report = engine.cells(Selection(doctest, overlay), real=real, seed=seed)
    return next(iter(report.cells.values()), None) or report.cell("", doctest.target.path)


def _forgiving(source: Source) -> bytes:
    """Return the file with each import at its top allowed to fail. Every line keeps its number."""
    text = source.text
    for node in reversed(source.tree.body):
        if isinstance(node, ast.Import | ast.ImportFrom) and "__future__" not in ast.unparse(node):
            start, end = source.offsets(node)
            singles = map(ast.unparse, one_name_each(node))
            attempts = "".join(f"try: {one}\nexcept ImportError: pass\n" for one in singles)
            padding = source.newline * ((node.end_lineno or 0) - node.lineno)
            text = f"{text[:start]}exec({attempts!a}, globals(){padding}){text[end:]}"
    return text.encode(source.encoding)
