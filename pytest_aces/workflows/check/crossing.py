"""Run one version's tests on the other version's code."""

from __future__ import annotations

import ast
import dataclasses
from collections.abc import Collection
from dataclasses import dataclass, field

from pytest_aces.candidates.changed_code import ChangedCode
from pytest_aces.execution.engine import Engine
from pytest_aces.execution.job import Job
from pytest_aces.source.excerpts import one_name_each
from pytest_aces.source.python_file import Source
from pytest_aces.vocabulary.matrix import Cell, Outcome
from pytest_aces.vocabulary.overlay import Overlay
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
    if not job.only:
        return Crossing(job)
    report = engine.run(job)
    if any(cell.outcome.is_failure for cell in report.uncollected.values()):
        sources = filter(None, map(tests.version.source, {*changed_files, *report.uncollected}))
        overlay = Overlay({source.name: _forgiving(source) for source in sources})
        report = engine.run(job := dataclasses.replace(job, overlay=job.overlay | overlay))
    found = Crossing(job)
    for test in job.only or ():
        if not (cell := report.cell(test, tests.places[test].path)) or report.seen(test).refused:
            continue
        if cell.outcome is Outcome.PASSED:
            found.passed.add(test)
        elif cell.outcome.is_failure:
            is_lacking = cell.own_fault or code.is_about_a_name(cell.detail)
            (found.lacking if is_lacking else found.failed)[test] = cell
    return found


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
