"""What the editor offers of the latest comparison, in the files that its patches touch."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator

from lsprotocol import types

from lsp_server import commands
from lsp_server.commands import command
from lsp_server.document import Document
from lsp_server.results import Judged
from lsp_server.workspace import Workspace
from pytest_aces.core.advice import KEEP, good_tests
from pytest_aces.core.errors import AcesError
from pytest_aces.core.storage.patches import SavedPatch, load_patches
from pytest_aces.core.wording import count, shortened

_MOST_OFFERED, _LONGEST_NAME = 3, 24


def offers(workspace: Workspace, document: Document, *, is_brief: bool) -> Iterator[types.Command]:
    """Yield the ranking, and each patch in first place that still fits the working tree.

    Where it ``is_brief``, that is only the patch that we advise, without the others' tests.
    """
    judged, uri = workspace.results.comparisons.get(workspace.root_of(document.path)), document.uri
    if not judged or document.path not in judged.files or judged.advice.kind == KEEP:
        return
    take, saved = judged.advice.take, _saved(judged)
    leaders = [c.name for c in judged.result.candidates if c.rank == 1 and c.name in saved]
    names = sorted(leaders, key=lambda name: name != take)[:_MOST_OFFERED]
    if names := [name for name in names if not saved[name].changed_since(judged.root)]:
        yield command("See the ranking of the patches", commands.SHOW_RANKING, uri)
    for name in (name for name in names if name == take or not is_brief):
        short = shortened(name, _LONGEST_NAME) if is_brief else name
        yield command(f"See the patch {short}", commands.PREVIEW_PATCH, uri, name)
        yield command(f"Apply {short}", commands.APPLY_PATCH, uri, name)
        if not is_brief and (good := good_tests(judged.result, name)):
            title = f"Apply {name} with {count(len(good), 'test')} of the others"
            yield command(title, commands.APPLY_PATCH_WITH_TESTS, uri, name)


@functools.lru_cache(maxsize=4)
def _saved(judged: Judged) -> dict[str, SavedPatch]:
    with contextlib.suppress(AcesError):
        return load_patches(judged.root)
    return {}
