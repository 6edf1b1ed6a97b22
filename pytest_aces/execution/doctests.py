"""The examples in a target's docstring on disk, as a batch."""

from __future__ import annotations

import ast

from pytest_aces.core.overlay import Overlay
from pytest_aces.core.source.target_file import TargetFile
from pytest_aces.execution.batches import Batch
from pytest_aces.execution.engine import Engine
from pytest_aces.execution.job import Job
from pytest_aces.execution.selection import Doctest


def doctest_batch(engine: Engine, file: TargetFile) -> tuple[Batch | None, list[str]]:
    """Return the batch if there is one, and a note if there should have been."""
    node, path = file.source.implementation(file.target), file.target.path
    if ">>>" not in (docstring := ast.get_docstring(node, clean=False) or ""):
        return None, []
    batch = Batch(Job(Doctest(file.target, docstring)))
    report = batch.run(engine, Overlay({path: file.source.data}))
    if failure := report.cell("", path):
        return None, [f"The doctest is no anchor, since it cannot be run: {failure.detail}."]
    line = node.body[0].lineno
    batch.tests = {test: place._replace(line=line) for test, place in report.tests.items()}
    return batch if batch.tests else None, []
