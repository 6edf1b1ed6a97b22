"""Where each saved finding is now, and whether it still stands."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass
from pathlib import Path

from lsprotocol import types

from lsp_server import findings
from lsp_server.checks import Checked, accused
from lsp_server.document import Document
from lsp_server.workspace import Workspace
from pytest_aces.core.digests import digest
from pytest_aces.core.errors import AcesError
from pytest_aces.core.findings import CHANGED, Finding
from pytest_aces.core.node_id import NodeId
from pytest_aces.core.source.adding_tests import with_test
from pytest_aces.core.source.digests_of_tests import digests_of
from pytest_aces.core.storage.baseline import Entry
from pytest_aces.core.target import FOLDER


@dataclass(frozen=True)
class Placed:
    checked: Checked
    finding: Finding
    where: types.Range
    #: Whether the test or the function that it is about has been edited since.
    is_stale: bool = False

    @property
    def is_about_a_line(self) -> bool:
        return not (self.finding.test or self.finding.kind == CHANGED)

    @property
    def key(self) -> str:
        return digest(ascii(Entry.of(self.finding).key).encode())


def placed_in(workspace: Workspace, path: Path) -> list[Placed]:
    """Return the findings that are shown in a file. One that two runs found is there once."""
    found = [
        placed
        for checked in workspace.checks.about(path)
        if path in checked.findings and not is_undone(workspace, checked)
        for finding in checked.findings[path]
        if not _has_its_test(workspace, checked, finding)
        if (placed := _place(workspace, checked, finding, workspace.document(path)))
    ]
    runs: dict[str, Checked] = {}
    for placed in sorted(found, key=lambda placed: placed.is_stale):
        runs.setdefault(placed.key, placed.checked)
    return [placed for placed in found if runs[placed.key] is placed.checked]


def changed_file(workspace: Workspace, checked: Checked) -> Path | None:
    """Return a file that is no longer as the run saw it."""
    files = ((checked.root / path, then) for path, then in checked.run.files.items())
    return next((path for path, then in files if workspace.differs(path, then)), None)


def outdated_run(workspace: Workspace, path: Path) -> Checked | None:
    """Return the check or the audit that this file is in, if any of its files has been edited."""
    for checked in workspace.checks.about(path):
        # A pool has a lens of its own.
        is_ours = not path.is_relative_to(checked.root / FOLDER)
        if is_ours and changed_file(workspace, checked) and not is_undone(workspace, checked):
            return checked
    return None


def is_undone(workspace: Workspace, checked: Checked) -> bool:
    """Tell whether the checked change is gone, as after a stash or a checkout of the base."""
    return bool(changed_file(workspace, checked) and checked.on_base) and all(
        workspace.document(checked.root / path).text.splitlines()
        == checked.on_base.get(path, "").splitlines()
        for path in checked.run.files
    )


def with_suggestion(tests: Document, suggestion: str) -> str | None:
    """Return the text of the file with this test added, or None if it has the test already."""
    with contextlib.suppress(AcesError):
        return with_test(tests.source, suggestion)[0].decode(tests.source.encoding)
    return None


def _has_its_test(workspace: Workspace, checked: Checked, finding: Finding) -> bool:
    if not finding.suggestion_path:
        return False
    tests = workspace.document(checked.root / finding.suggestion_path)
    suggestions = filter(None, (finding.suggestion, finding.old_suggestion))
    return any(with_suggestion(tests, suggestion) is None for suggestion in suggestions)


def _place(
    workspace: Workspace, checked: Checked, finding: Finding, shown_in: Document
) -> Placed | None:
    if target := accused(finding):
        was = checked.run.functions.get(target.path, {}).get(target.qualname)
        is_stale = findings.digests(shown_in).get(target.qualname) != was
        where = shown_in.name_range(target.qualname)
        return Placed(checked, finding, where, is_stale) if where else None

    document, then = workspace.document(checked.root / finding.path), checked.run.files
    is_as_checked = not workspace.differs(document.path, then.get(finding.path))
    name = NodeId.parse(finding.test or next(iter(finding.targets), "")).qualname
    was = checked.run.functions.get(finding.path, {}).get(name)
    now, is_stale = findings.digests(document).get(name), False
    if not finding.test:
        lines = document.source.lines
        same = [i for i, line in enumerate(lines) if line.strip() == finding.code]
        nearest = min(same, key=lambda index: abs(index + 1 - finding.line), default=None)
        if (line := finding.line - 1 if is_as_checked else nearest) is None:
            return None
        is_stale = finding.kind == CHANGED and was not in (None, now)
        return Placed(checked, finding, shown_in.line_range(line), is_stale)

    if not is_as_checked and finding.path in then:
        # What is as on the base again has been restored, or was new and has been deleted.
        if was != now == digests_of(checked.old_source(finding)).get(name):
            return None
        is_stale = now != was or document.is_being_typed_in(name)
    if shown_in.path != document.path:
        return Placed(checked, finding, shown_in.line_range(0), is_stale)
    line = finding.line - 1
    # A removed test is shown where it was, but not on an old test that has moved into its place.
    other = None if now else document.function_at(line)
    if other and other in checked.old_source(finding).functions:
        line = document.source.span(document.definitions(other)[0]).start - 1
    where = document.name_range(name) or document.line_range(line)
    return Placed(checked, finding, where, is_stale)
