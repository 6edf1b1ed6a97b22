"""What has changed since a target was judged."""

from __future__ import annotations

import ast
import functools

from lsp_server.document import Document
from lsp_server.results import Judged
from lsp_server.workspace import Workspace
from pytest_aces.core.matrix import CURRENT
from pytest_aces.core.source.python_file import is_docstring
from pytest_aces.pool import candidate_file


def reason(workspace: Workspace, judged: Judged) -> str | None:
    """Say why the result is stale, or return None while it is about the files as they are seen."""
    if name := applied(workspace, judged):
        return f"{name} has been applied"
    if workspace.is_stale(judged):
        return f"{judged.qualname} has changed since it was judged"
    for path, then in judged.inputs.items():
        if workspace.is_unsaved(path):
            return f"{path.name} has unsaved changes, which were not judged"
        now = workspace.digest(path)
        # A plugin's candidate never had a file.
        if now != then and (now or path.parent.name != "candidates"):
            return f"{path.name} has changed since it was judged"
    return None


def applied(workspace: Workspace, judged: Judged) -> str | None:
    """Return the candidate whose definition has taken the target's place, among those that we
    offer.
    """
    document = workspace.document(judged.path)
    if not workspace.is_stale(judged) or document.is_being_typed_in(judged.qualname):
        return None
    ours = _shape(document, judged.qualname)
    for name in (c.name for group in judged.groups[:5] for c in group[:5] if c.name != CURRENT):
        file = workspace.saved(candidate_file(judged.root, judged.target, name))
        # A method may stand alone in its candidate.
        if ours and ours == (
            _shape(file, judged.qualname) or _shape(file, judged.target.parts[-1])
        ):
            return name
    return None


def withholds_tests(workspace: Workspace, judged: Judged) -> bool:
    """Tell whether its verdicts are stale.

    Applying a candidate that was judged leaves them standing.
    """
    return workspace.is_stale(judged) and not applied(workspace, judged)


@functools.lru_cache(maxsize=64)
def _shape(document: Document, qualname: str) -> tuple[str, ...]:
    """Return the statements of its body, without the docstring."""
    nodes = document.definitions(qualname)[-1:]
    return tuple(ast.dump(s) for node in nodes for s in node.body if not is_docstring(s))
