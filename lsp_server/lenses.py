"""The line above each target: its result in a few words, and what to do next."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterator

from lsprotocol import types

from lsp_server import patches, staleness
from lsp_server.commands import APPLY, GENERATE, JUDGE, PREVIEW, REPEAT, STOP, command
from lsp_server.document import Document
from lsp_server.placement import outdated_run, placed_in
from lsp_server.results import Judged
from lsp_server.text import summary
from lsp_server.workspace import Workspace
from pytest_aces.core.target import Target

#: More run off the window. What is left out is among the code actions.
_MOST_ON_A_LINE = 3
_TOP = types.Range(types.Position(0, 0), types.Position(0, 0))


def lenses(
    workspace: Workspace, document: Document, running: str | None
) -> Iterator[types.CodeLens]:
    """Yield the document's lenses. ``running`` is the subject of its project's running command."""
    if running:
        stop = command("aces is running. Stop", STOP, document.uri, running)
        yield types.CodeLens(document.name_range(running) or _TOP, stop)
        return
    seen = Counter[int]()
    for where, step in _offers(workspace, document):
        seen[where.start.line] += 1
        if seen[where.start.line] <= _MOST_ON_A_LINE:
            yield types.CodeLens(where, step)


def running_again(workspace: Workspace, document: Document) -> Iterator[types.Command]:
    """Yield the commands that would bring up to date what an edit has made stale."""
    if checked := outdated_run(workspace, path := document.path):
        title = "checked. Check again" if checked.run.base else "audited. Audit again"
        yield command(f"Changed since it was {title}", REPEAT, document.uri)
    for judged in workspace.results.about(path)[:3]:
        then = judged.inputs.get(path)
        if then and not judged.has_no_pool and workspace.differs(path, then):
            title = f"Changed since {judged.qualname} was judged. Judge again"
            yield command(title, JUDGE, judged.path.as_uri(), judged.qualname)


def _offers(
    workspace: Workspace, document: Document
) -> Iterator[tuple[types.Range, types.Command]]:
    again = list(running_again(workspace, document))[:1]
    # Whoever has just edited a test that was found wanting is looking there, and not at the top.
    edited = {
        p.where.start.line: p.where for p in placed_in(workspace, document.path) if p.is_stale
    }
    yield from itertools.product(edited.values() or [_TOP], again)
    if not again:
        yield from ((_TOP, offer) for offer in patches.offers(workspace, document, is_brief=True))
    judged = {each.qualname: each for each in workspace.results.targets_in(document.path)}
    for name in dict.fromkeys([*judged, *_with_pools(workspace, document)]):
        if where := document.name_range(name):
            first = [command("It has a pool. Judge it", JUDGE, document.uri, name)]
            for step in _steps(workspace, judged[name], document.uri) if name in judged else first:
                yield where, step


def _with_pools(workspace: Workspace, document: Document) -> list[str]:
    root = workspace.root_of(document.path)
    pools = (root / Target(document.path.relative_to(root).as_posix(), "f").folder).parent
    found = (*pools.glob("*/candidates"), *pools.glob("*/tests"))
    return sorted({folder.parent.name for folder in found})


def _steps(workspace: Workspace, judged: Judged, uri: str) -> Iterator[types.Command]:
    target, stale = (uri, judged.qualname), staleness.reason(workspace, judged)
    if staleness.applied(workspace, judged):
        yield command(f"{stale}. Save, and judge again", JUDGE, *target)
    elif stale:
        yield command(f"Stale: {stale}. Judge again", JUDGE, *target)
    elif judged.better:
        yield command(f"{summary(judged)} See it", PREVIEW, *target, judged.better)
        yield command(f"Apply {judged.better}", APPLY, *target, judged.better)
    elif len(judged.result.candidates) < 2:
        yield command("Nothing to compare it with. Generate candidates", GENERATE, *target)
    else:
        yield command(f"{summary(judged)} Judge again", JUDGE, *target)
