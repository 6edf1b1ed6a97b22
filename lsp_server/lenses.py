"""The line above each target: its result in a few words, and what to do next."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from lsprotocol import types

from lsp_server import patches, staleness
from lsp_server.commands import APPLY, GENERATE, JUDGE, PREVIEW, STOP, command
from lsp_server.document import Document
from lsp_server.results import Judged
from lsp_server.text import summary
from lsp_server.workspace import Workspace
from pytest_aces.core.target import Target


def lenses(
    workspace: Workspace, document: Document, running: Collection[str]
) -> Iterator[types.CodeLens]:
    """Return the document's lenses.

    ``running`` has the subject of a command that was started from this document.
    """
    top = types.Range(types.Position(0, 0), types.Position(0, 0))
    steps = [*patches.offers(workspace, document), *judging_again(workspace, document)]
    yield from (types.CodeLens(top, step) for step in steps)
    for name in running:
        stop = command("aces is running. Stop", STOP, document.uri, name)
        yield types.CodeLens(document.name_range(name) or top, stop)
    judged = {each.qualname: each for each in workspace.results.targets_in(document.path)}
    for name in dict.fromkeys([*judged, *_with_pools(workspace, document)]):
        if name not in running and (where := document.name_range(name)):
            first = [command("It has a pool. Judge it", JUDGE, document.uri, name)]
            for step in _steps(workspace, judged[name], document.uri) if name in judged else first:
                yield types.CodeLens(where, step)


def judging_again(workspace: Workspace, document: Document) -> Iterator[types.Command]:
    """Return the lens for judging again, in a file of tests or a candidate that has made a result
    stale.
    """
    for judged in workspace.results.about(path := document.path)[:3]:
        then = judged.inputs.get(path)
        if then and (workspace.is_unsaved(path) or workspace.digest(path) != then):
            title = f"Changed since {judged.qualname} was judged. Judge again"
            yield command(title, JUDGE, judged.path.as_uri(), judged.qualname)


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
        yield command(summary(judged), PREVIEW, *target, judged.better)
        yield command(f"Apply {judged.better}", APPLY, *target, judged.better)
    elif len(judged.result.candidates) < 2:
        yield command("Nothing to compare it with. Generate candidates", GENERATE, *target)
    else:
        yield command(summary(judged), JUDGE, *target)
