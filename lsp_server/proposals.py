"""A judged candidate, spliced into the buffer."""

from __future__ import annotations

import functools
import os
from dataclasses import dataclass

from lsprotocol import types

from lsp_server.changes import changes_between
from lsp_server.document import Document
from lsp_server.results import Judged
from lsp_server.workspace import Workspace
from pytest_aces.core.digests import digest
from pytest_aces.core.errors import Refusal
from pytest_aces.core.source import project
from pytest_aces.core.source.diffs import diff_lines
from pytest_aces.core.source.python_file import split_lines
from pytest_aces.core.source.splice import splice
from pytest_aces.core.storage.files import read_bytes
from pytest_aces.pool import candidate_file


@dataclass(frozen=True)
class Proposal:
    """What a document would become."""

    document: Document
    #: In place of the text of ``document.source``.
    text: str

    def edits(self) -> list[types.TextEdit]:
        old = self.document.source.lines
        return self.document.edits(changes_between(old, split_lines(self.text)))

    def diff(self, name: str) -> list[str]:
        return diff_lines(self.document.source.text, self.text, name)


def propose(workspace: Workspace, judged: Judged, name: str) -> Proposal:
    candidate = judged_candidate(workspace, judged, name)
    return _splice(workspace.document(judged.path), judged, name, candidate)


def judged_candidate(workspace: Workspace, judged: Judged, name: str) -> bytes:
    """Return the candidate's file. Refuses unless it and the target are as they were judged."""
    if workspace.is_stale(judged):
        raise Refusal(f"{judged.qualname} has changed since it was judged. Judge it again.")
    known = {c.name: c.file_digest for c in judged.result.candidates if not c.problem}
    if name not in known:
        raise Refusal(f"{judged.qualname} has no judged candidate {name!r}.")
    path = candidate_file(judged.root, judged.target, name)
    origin = os.path.relpath(path, judged.root)
    data = read_bytes(path, origin)
    if digest(data) != known[name]:
        raise Refusal(f"{origin} has changed since it was judged. Judge it again.")
    return data


# Editors ask for the same actions at every move of the cursor.
@functools.lru_cache(maxsize=32)
def _splice(document: Document, judged: Judged, name: str, candidate: bytes) -> Proposal:
    source = document.source
    is_mentioned = functools.partial(project.is_mentioned, root=judged.root, apart_from=judged.path)
    data = splice(source, judged.target, candidate, name, functools.cache(is_mentioned)).data
    scored = next(c.digest for c in judged.result.candidates if c.name == name)
    if digest(source.data) == judged.result.source_digest and digest(data) != scored:
        raise Refusal(f"{name} no longer splices as it did when it was judged. Judge it again.")
    return Proposal(document, data.decode(source.encoding))
