"""What the editor offers of the latest comparison, in the files that its patches touch."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator

from lsprotocol import types

from lsp_server.commands import APPLY_PATCH, APPLY_PATCH_WITH_TESTS, PREVIEW_PATCH, command
from lsp_server.document import Document
from lsp_server.results import Judged
from lsp_server.workspace import Workspace
from pytest_aces.core.advice import good_tests
from pytest_aces.core.errors import AcesError
from pytest_aces.core.matrix import CURRENT
from pytest_aces.core.result import TargetResult
from pytest_aces.core.storage.patches import SavedPatch, load_patches
from pytest_aces.core.wording import count, listed

_MOST_OFFERED = 3


def standing(result: TargetResult) -> str:
    leaders = _leaders(result)
    if CURRENT in leaders or not leaders:
        return "No patch is shown to be better than the working tree"
    return f"{listed(leaders)} {'tie for' if len(leaders) > 1 else 'is in'} first place"


def offers(workspace: Workspace, document: Document) -> Iterator[types.Command]:
    """Return the offers to apply, for each patch in first place that still fits the
    working tree.
    """
    judged = workspace.results.comparisons.get(workspace.root_of(document.path))
    if not judged or document.path not in judged.files or CURRENT in _leaders(judged.result):
        return
    for name in _leaders(judged.result)[:_MOST_OFFERED]:
        if (patch := _saved(judged).get(name)) and not patch.changed_since(judged.root):
            yield command(
                f"See the patch {name}, in first place", PREVIEW_PATCH, document.uri, name
            )
            yield command(f"Apply {name}", APPLY_PATCH, document.uri, name)
            if good := good_tests(judged.result, name):
                title = f"Apply {name} with {count(len(good), 'test')} of the others"
                yield command(title, APPLY_PATCH_WITH_TESTS, document.uri, name)


def _leaders(result: TargetResult) -> list[str]:
    return [c.name for c in result.candidates if c.rank == 1 and not c.problem]


@functools.lru_cache(maxsize=4)
def _saved(judged: Judged) -> dict[str, SavedPatch]:
    with contextlib.suppress(AcesError):
        return load_patches(judged.root)
    return {}
