"""The tests that the patches bring: each on every row, and identical ones as one column."""

from __future__ import annotations

import dataclasses
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from pytest_aces.check.crossing import doctest_of
from pytest_aces.compare.cells import Cells
from pytest_aces.compare.examination import Examination
from pytest_aces.compare.private_names import PrivateNames
from pytest_aces.core.matrix import Cell, Column
from pytest_aces.core.overlay import Overlay
from pytest_aces.core.source import names
from pytest_aces.core.source.excerpts import Import, one_name_each
from pytest_aces.execution.batches import Batch
from pytest_aces.execution.engine import Engine
from pytest_aces.execution.selection import Selection, Suite, exact_selection, quick_selection


@dataclass
class PatchTest:
    #: Each patch that has it, and what it is called there. The first one runs it.
    ids: dict[str, str]
    author: Examination
    #: By row.
    cells: dict[str, Cell] = dataclasses.field(default_factory=dict)

    @property
    def id(self) -> str:
        return self.ids[self.author.name]

    @property
    def code(self) -> str:
        tests = self.author.tests
        own, source = tests.reader.own(self.id), tests.version.source(tests.places[self.id].path)
        if own and source and own.path == source.name:
            return "".join(source.lines[index] for index in source.span(own.node))
        doctest = tests.places[self.id].is_docstring and doctest_of(tests.version, self.id)
        return doctest.docstring if doctest else tests.reader.of(self.id)

    def column(self) -> Column:
        name, place = f"{self.author.name}:{self.id}", self.author.tests.places[self.id]
        column = Column(name, False, place.path, place.line, authors=[*self.ids], code=self.code)
        return self.author.audit.marked(column, self.id)


def gather(patches: Sequence[Examination]) -> list[PatchTest]:
    found: dict[Hashable, PatchTest] = {}
    for patch in patches:
        for test in patch.new:
            key = _identity(patch, test)
            # Twins within one patch each keep their place in the report.
            key = (key, patch.name, test) if key in found and patch.name in found[key].ids else key
            found.setdefault(key, PatchTest({}, patch)).ids[patch.name] = test
    return list(found.values())


def run_on_all(
    engine: Engine, tests: Sequence[PatchTest], author: Examination, rows: Mapping[str, Overlay]
) -> Cells:
    """Fill in the cells of these tests, which are all that author's."""
    suite, is_rival = author.tests.report, author.name in rows
    places = {test.id: suite.tests[test.id] for test in tests}

    def batch_of(chosen: Selection) -> Batch:
        assert isinstance(chosen.tests, Suite)
        files = Suite(chosen.tests.files, is_forced=bool(author.forced))
        job = dataclasses.replace(chosen, tests=files, overlay=author.overlay, exact=True)
        return Batch(job, places)

    def run(batch: Batch, rows: Mapping[str, Overlay]) -> Cells:
        return Cells(engine, batch, rows, author.change.now, author.test_files)

    def failures(batch: Batch) -> int:
        cells = run(batch, {author.name: rows[author.name]}).rows[author.name].values()
        return sum(cell.outcome.is_failure for cell in cells)

    # A test that adds to a registry would bring most of the suite along, for each pair of patches.
    batch = batch_of(quick_selection(suite, places))
    if is_rival and (alone := failures(batch)):
        # They may rely on the tests above them.
        whole = batch_of(exact_selection(suite, places).just(None))
        batch = whole if failures(whole) < alone else batch
    cells, private = run(batch, rows), PrivateNames(author)
    for test in tests:
        test.cells = {row: cells.rows[row][test.id] for row in rows}
        test.cells = private.excused(test.id, test.cells) if is_rival else test.cells
    return cells


def support(patch: Examination, test: str) -> list[str]:
    """Return the patch's helpers, fixtures and data that it uses, apart from its own file."""
    tests, path = patch.tests, patch.tests.places[test].path
    read = (file for seen in tests.report.around(test, path)[:-1] for file in seen.files)
    used = {*(part.path for part in tests.reader.parts(test)), *read}
    return sorted(used.intersection(patch.test_files.files) - {path})


def _identity(patch: Examination, test: str) -> Hashable:
    """Return what makes two tests the same: what they import and read, and not their
    name or place.
    """
    tests = patch.tests
    if not tests.reader.own(test):
        return test, tests.case(test)
    data = (file for file in support(patch, test) if not file.endswith(".py"))
    marks = tests.signature(test, with_table=not tests.places[test].parameters)
    return (
        marks,
        tests.places[test].parameters,
        frozenset(_imports(patch, test)),
        tuple(map(tests.version.read, data)),
    )


def _imports(patch: Examination, test: str) -> Iterator[str]:
    nodes = [part.node for part in patch.tests.reader.parts(test)]
    needed = names.needed(*nodes)
    for node in (node for node in nodes if isinstance(node, Import)):
        yield from (names.form(one) for one in one_name_each(node) if names.bound(one) & needed)
