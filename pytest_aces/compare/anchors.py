"""The tests of the working tree that a patch may affect."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import PurePosixPath

from pytest_aces.check.mutants import Site
from pytest_aces.check.pairing import Tests
from pytest_aces.check.reach import Reach
from pytest_aces.compare.examination import Examination
from pytest_aces.core.matrix import Cell, Outcome
from pytest_aces.core.overlay import Overlay
from pytest_aces.core.source import changes
from pytest_aces.core.source.python_file import Source
from pytest_aces.core.source.versions import Version
from pytest_aces.core.target import Target
from pytest_aces.core.wording import listed
from pytest_aces.execution.batches import Batch, checked
from pytest_aces.execution.engine import Engine
from pytest_aces.execution.selection import Selection, Suite, exact_selection
from pytest_aces.execution.survey import expected_outcomes


def anchor_batches(
    engine: Engine, disk: Tests, patches: Sequence[Examination], untrusted: Collection[str | None]
) -> list[Batch]:
    """Return the anchors. None comes from the ``untrusted`` files."""
    suite, expected = disk.report, expected_outcomes(engine, disk.report)
    reach = Reach(engine, suite, disk.reader, set())
    # A test that fails today may be the very task.
    tests = {t for t, cell in suite.cells.items() if cell.outcome.is_failure or cell.xfailed}
    for patch in patches:
        for path in patch.code_files.files:
            tests.update(_affected(disk, reach, patch, path))
    places = {
        test: place
        for test, place in suite.tests.items()
        if test in tests and (expected[test] is not Outcome.SKIPPED or suite.cells[test].xfailed)
        if place.path not in untrusted
    }
    batches = [checked(engine, Batch(exact_selection(suite, places), places, expected), Overlay())]
    # So may a file that imports what does not exist yet.
    if broken := [f for f in suite.files if f in suite.broken and f not in untrusted]:
        batches.append(Batch(Selection(Suite(broken))))
    return batches


def superseded(
    patches: Sequence[Examination], cells: Mapping[str, Mapping[str, Mapping[str, Cell]]]
) -> dict[str, str]:
    """Return the anchors that most patches replace in the same way, each with a sentence on that.

    ``cells`` has the cells of the patches' own tests: by author, then by row, then by test.
    """
    found = {}
    for test in sorted({test for patch in patches for test in patch.replaced}):
        successors = {p.name: p.replaced[test] for p in patches if test in p.replaced}
        camps = (
            [row for row in successors if not new or _passes(cells[author][row].get(new))]
            for author, new in successors.items()
        )
        if len(camp := max(camps, key=len)) > max(1, len(patches) / 2):
            verb = (
                "rewrite it in the same way" if any(successors.values()) else "remove its subject"
            )
            found[test] = (
                f"{listed(camp)} {verb}, so the task was probably to change that behaviour."
            )
    return found


def _passes(cell: Cell | None) -> bool:
    return bool(cell and cell.outcome is Outcome.PASSED)


def _affected(disk: Tests, reach: Reach, patch: Examination, path: str) -> Iterator[str]:
    """Yield the tests that a change to this file may affect, or all where that is not known."""
    suite, old, new = disk.report, disk.version.source(path), patch.change.now.source(path)
    if new and not disk.version.has(path):
        # A new module matters by way of the code that imports it, unless it is discovered.
        texts = (data for name, data in patch.code_files.files.items() if data and name != path)
        stem = PurePosixPath(path.removesuffix("/__init__.py")).stem.encode()
        yield from () if any(stem in text for text in texts) else suite.tests
        return
    edited = changes.edited_functions(old, new) if old and new else None
    classes = list(_with_new_methods(disk.version, suite.imported, old, new)) if old and new else []
    # Without an initialiser of its own, a class leaves no trace in the tests that use it.
    if old is None or edited is None or any(f"{c}.__init__" not in old.functions for c in classes):
        yield from suite.tests
        return
    # Even an import or a new function can break the file for those who use it.
    names = edited if edited and not classes else old.functions
    functions = {Target(path, name).id for name in names}
    needed = {Target(path, name).id for name in (*edited, *(f"{c}.__init__" for c in classes))}
    for test, seen in suite.observations.items():
        if test in suite.tests:
            yield from [test] if path in seen.files or functions & seen.functions else []
        elif path in seen.files or needed & seen.functions:  # It ran at import.
            yield from suite.tests
    for name in edited:
        for node in old.functions[name]:
            if reach.may_reach_others(Site(old, node, name, Target(path, name).id, [])):
                yield from suite.tests


def _with_new_methods(disk: Version, imported: set[str], old: Source, new: Source) -> Iterator[str]:
    """Yield the old classes in which a new method may take the place of another, or be found by
    name.
    """
    for name in new.functions.keys() - old.functions.keys():
        *classes, method = name.split(".")
        owners = [scope for scope in old.scopes(classes) if isinstance(scope, ast.ClassDef)]
        pattern = re.compile(rb"\b%b\b" % method.encode())
        if owners and (
            method.endswith("__")
            or (method[0] != "_" and owners[0].bases)
            or any(pattern.search(disk.read(file) or b"") for file in imported)
        ):
            yield ".".join(classes)
