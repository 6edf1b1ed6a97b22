"""What the latest ``aces check`` found, where it lies now, and the tests that it suggests."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from lsprotocol import types

from lsp_server.changes import changes_between
from lsp_server.document import Document
from lsp_server.results import Stamp, stamp
from pytest_aces.core.errors import AcesError
from pytest_aces.core.findings import Finding
from pytest_aces.core.node_id import NodeId
from pytest_aces.core.source.adding_tests import with_test
from pytest_aces.core.source.python_file import split_lines
from pytest_aces.core.storage.findings import findings_path, load_findings


class Checks:
    def __init__(self) -> None:
        self._saved: dict[Path, tuple[Stamp | None, list[Finding]]] = {}

    def about(self, path: Path) -> Iterator[tuple[Path, Finding]]:
        """Yield the findings about this file, each with its project."""
        return (
            (root, f) for root, f in self._all() if root / f.path == path and f.accepted is None
        )

    def suggesting_for(self, path: Path) -> set[Path]:
        """Return the files with a gap whose test would go into this one."""
        gaps = ((root, f) for root, f in self._all() if f.suggestion_path)
        return {root / f.path for root, f in gaps if root / (f.suggestion_path or "") == path}

    def reload(self, roots: Iterable[Path]) -> tuple[set[Path], list[str]]:
        """Read what is new. Return the files concerned, and why any findings cannot be read."""
        before, files, problems = self._saved, {root / f.path for root, f in self._all()}, []
        self._saved = {}
        for root in roots:
            now = stamp(findings_path(root))
            try:
                is_known = root in before and before[root][0] == now
                self._saved[root] = before[root] if is_known else (now, load_findings(root))
            except AcesError as error:
                self._saved[root] = now, []
                problems.append(str(error))
        files.update(root / finding.path for root, finding in self._all())
        return files if self._saved != before else set(), problems

    def _all(self) -> Iterator[tuple[Path, Finding]]:
        return ((root, f) for root, (_, findings) in self._saved.items() for f in findings)


def locate(document: Document, finding: Finding) -> types.Range | None:
    """Find the finding's place, or None once its line is edited.

    A lost test is shown where it was.
    """
    if not document.text:
        return None
    if finding.test:
        name = NodeId.parse(finding.test).qualname
        return document.name_range(name) or document.line_range(finding.line - 1)
    same = [i for i, line in enumerate(document.source.lines) if line.strip() == finding.code]
    nearest = min(same, key=lambda index: abs(index + 1 - finding.line), default=None)
    return None if nearest is None else document.line_range(nearest)


def adding(tests: Document, gap: Finding) -> list[types.TextEdit]:
    """Return the edits that add its suggested test.

    There are none if the file has that test already.
    """
    with contextlib.suppress(AcesError):
        if gap.suggestion and tests.text and tests.parses:
            text = with_test(tests.source, gap.suggestion)[0].decode()
            return tests.edits(changes_between(tests.lines, split_lines(text)))
    return []
