"""Which cached cells of a pool's test file still hold after the file is edited."""

from __future__ import annotations

import ast
import functools
from pathlib import Path

from pytest_aces.errors import AcesError
from pytest_aces.execution.job import Report
from pytest_aces.execution.stamps import key_of
from pytest_aces.pool.source import Function, Source, read_bytes, shared_source


class TestVersions:
    """A test's version covers its own function and all of the file that is not another test."""

    __test__ = False

    def __init__(self, root: Path, files: list[str]) -> None:
        #: For each file, the version of each test function, and under "" that of the whole file.
        self._versions = {name: _versions(root, name) for name in files}
        self.key = key_of(self._versions)

    def still_valid(self, report: Report) -> tuple[Report, list[str]]:
        """The part of an earlier report that holds now, and the files to collect again."""
        before = report.facts.get("versions", {})
        if before == self._versions:
            return report, []
        stale = [name for name, now in self._versions.items() if before.get(name) != now]
        unchanged = self._versions.keys() - set(stale)
        kept = Report(facts=dict(report.facts))
        kept.uncollected = {
            name: cell
            for name, cell in report.uncollected.items()
            if name.partition("::")[0] in unchanged
        }
        for test, place in report.tests.items():
            function = test.partition("::")[2].partition("[")[0]
            now = self._versions.get(place.path, {}).get(function)
            if place.path in unchanged:
                kept.tests[test] = place
            elif now is None or before.get(place.path, {}).get(function) != now:
                continue
            if test in report.cells:
                kept.cells[test] = report.cells[test]
        kept.extras = {
            name: extras
            for name, extras in report.extras.items()
            if name in kept.cells or name in kept.uncollected
        }
        return kept, stale if "" not in report.uncollected else list(self._versions)

    def mark(self, report: Report) -> None:
        report.facts["versions"] = self._versions


def _versions(root: Path, name: str) -> dict[str, str]:
    try:
        return _versions_in(read_bytes(root / name, name), name)
    except AcesError as error:
        return {"": key_of(str(error))}


@functools.lru_cache(maxsize=256)
def _versions_in(data: bytes, name: str) -> dict[str, str]:
    source = shared_source(data, name)
    mentioned = {node.id for node in ast.walk(source.tree) if isinstance(node, ast.Name)}
    tests = [
        node
        for node in source.tree.body
        if isinstance(node, Function)
        and node.name.startswith("test")
        and node.name not in mentioned
    ]
    others = set(source.tree.body) - set(tests)
    shared = key_of([_text(source, node) for node in source.tree.body if node in others])
    # A cell notes the line that failed, so a test that moved is a new version.
    own = {node.name: key_of(shared, node.lineno, _text(source, node)) for node in tests}
    return {**own, "": key_of(source.text)}


def _text(source: Source, node: ast.stmt) -> str:
    span = source.span(node)
    return "".join(source.lines[span.start : span.stop]).rstrip()
