"""The quick fixes of a saved finding that edit a file of tests."""

from __future__ import annotations

from collections.abc import Iterator

from lsp_server.document import Document
from lsp_server.placement import Placed, with_suggestion
from lsp_server.restoring import restored
from lsp_server.workspace import Workspace
from pytest_aces.core.findings import CHANGED, GAP, REWRITTEN, WEAKENED
from pytest_aces.core.node_id import NodeId

RESTORABLE = (WEAKENED, REWRITTEN)
_PURPOSES = {GAP: "pins what this does now", CHANGED: "confirms the new behaviour"}


def rewrites(workspace: Workspace, placed: Placed) -> Iterator[tuple[str, Document, str]]:
    """Yield the title of each fix, the file that it edits, and the text that it leaves."""
    finding, root = placed.finding, placed.checked.root
    if finding.test and finding.kind in RESTORABLE:
        name, tests = NodeId.parse(finding.test).qualname, workspace.document(root / finding.path)
        what = f"the old {name}" if tests.text else f"the file {tests.path.name}"
        text = restored(tests.source, placed.checked.old_source(finding), name)
        if text != tests.source.text:
            yield f"Restore {what}", tests, text
    purposes = {
        finding.suggestion: _PURPOSES.get(finding.kind, "shows this"),
        finding.old_suggestion: "keeps the old behaviour",
    }
    for suggestion, purpose in purposes.items():
        if suggestion and finding.suggestion_path and not placed.is_stale:
            tests = workspace.document(root / finding.suggestion_path)
            if added := with_suggestion(tests, suggestion):
                yield f"Add a test to {tests.path.name} that {purpose}", tests, added
