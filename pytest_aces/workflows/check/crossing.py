"""Run one version's tests on the other version's code."""

from __future__ import annotations

import ast
import dataclasses
from collections.abc import Collection
from dataclasses import dataclass, field

from pytest_aces.candidates.changed_code import ChangedCode
from pytest_aces.execution.engine import Engine
from pytest_aces.execution.job import Doctest, Job
from pytest_aces.execution.report import Report
from pytest_aces.source.excerpts import one_name_each
from pytest_aces.source.python_file import Source
from pytest_aces.vocabulary.matrix import Cell, Outcome
from pytest_aces.vocabulary.overlay import Overlay
from pytest_aces.vocabulary.target import Target
from pytest_aces.workflows.check.pairing import Tests


@dataclass
class Crossing:
    job: Job
    passed: set[str] = field(default_factory=set)
    failed: dict[str, Cell] = field(default_factory=dict)
    #: These fail only because that code lacks a name or a parameter.
    lacking: dict[str, Cell] = field(default_factory=dict)


def cross(
    engine: Engine, job: Job, tests: Tests, code: ChangedCode, changed_files: Collection[str]
) -> Crossing:
    """One missing name must not keep a whole file from being imported."""
    in_docstrings = [test for test in job.only or () if tests.places[test].is_docstring]
    job = dataclasses.replace(job, only=[t for t in job.only or () if t not in in_docstrings])
    report = engine.run(job) if job.only else Report()
    if any(cell.outcome.is_failure for cell in report.uncollected.values()):
        sources = filter(None, map(tests.version.source, {*changed_files, *report.uncollected}))
        overlay = Overlay({source.name: _forgiving(source) for source in sources})
        report = engine.run(job := dataclasses.replace(job, overlay=job.overlay | overlay))
    able = (test for test in job.only or () if not report.seen(test).refused)
    cells = {test: report.cell(test, tests.places[test].path) for test in able}
    cells |= {test: _doctest(engine, job, tests, test) for test in in_docstrings}

    found = Crossing(job)
    for test, cell in cells.items():
        if cell and cell.outcome is Outcome.PASSED:
            found.passed.add(test)
        elif cell and cell.outcome.is_failure:
            is_lacking = cell.own_fault or code.is_about_a_name(cell.detail)
            (found.lacking if is_lacking else found.failed)[test] = cell
    return found


def _doctest(engine: Engine, job: Job, tests: Tests, test: str) -> Cell | None:
    """Its file holds the code too, so its examples are handed over. None unless a function's."""
    source = tests.version.source(tests.places[test].path)
    names = [name for name in source.functions if test.endswith(f".{name}")] if source else []
    if not (source and names):
        return None
    target = Target(source.name, max(names, key=len))
    docstring = ast.get_docstring(source.implementation(target), clean=False) or ""
    report = engine.run(Job(Doctest(target, docstring), job.overlay, seed=job.seed, exact=False))
    return next(iter(report.cells.values()), None)


def _forgiving(source: Source) -> bytes:
    """Each import at its top may fail. Every line keeps its number."""
    text = source.text
    for node in reversed(source.tree.body):
        if isinstance(node, ast.Import | ast.ImportFrom) and "__future__" not in ast.unparse(node):
            start, end = source.offsets(node)
            singles = map(ast.unparse, one_name_each(node))
            attempts = "".join(f"try: {one}\nexcept ImportError: pass\n" for one in singles)
            padding = source.newline * ((node.end_lineno or 0) - node.lineno)
            text = f"{text[:start]}exec({attempts!a}, globals(){padding}){text[end:]}"
    return text.encode(source.encoding)
