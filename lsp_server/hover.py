"""The hover on a target's name: the ranking, the inputs that separate it, and the diff."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator

from lsprotocol import types

from lsp_server import staleness
from lsp_server.document import Document
from lsp_server.proposals import propose
from lsp_server.results import Judged
from lsp_server.text import fenced, summary
from lsp_server.workspace import Workspace
from pytest_aces.core.errors import AcesError
from pytest_aces.core.matrix import CURRENT, Outcome
from pytest_aces.core.wording import count, printable, shortened, some
from pytest_aces.reports.terminal import is_only_audited

_MOST_GROUPS, _MOST_INPUTS, _MOST_ANSWERS, _MOST_NOTES, _MOST_DIFF_LINES = 6, 2, 4, 3, 60


def hover(
    workspace: Workspace, document: Document, position: types.Position, *, markdown: bool
) -> types.Hover | None:
    """Describe a target, only on its name, so that the user's Python server has the rest."""
    judged = workspace.results.find(document.path, document.function_at(position.line))
    name = judged and document.name_range(judged.qualname)
    if not (judged and name and name.start <= position <= name.end) or is_only_audited(
        judged.result
    ):
        return None
    blocks = [(lines, language) for lines, language in _blocks(workspace, judged) if lines]
    if markdown:
        kind, parts = types.MarkupKind.Markdown, [fenced(*block) for block in blocks]
    else:
        kind = types.MarkupKind.PlainText
        parts = ["\n".join(map(printable, lines)) for lines, _ in blocks]
    return types.Hover(types.MarkupContent(kind, "\n\n".join(parts)), name)


def _blocks(workspace: Workspace, judged: Judged) -> Iterator[tuple[list[str], str]]:
    is_stale = workspace.is_stale(judged)
    heading = textwrap.wrap(f"aces: {summary(judged)} {judged.advice.why}", 80)
    if why := staleness.reason(workspace, judged):
        heading.append(f"Stale: {why}.")
    elif workspace.differs(judged.path, judged.result.source_digest):
        heading.append("Other parts of the file have changed since it was judged.")
    yield [*heading, "", *_ranking(judged), *_inputs(judged), *_notes(judged)], "text"
    if judged.better and not is_stale:
        try:
            diff = propose(workspace, judged, judged.better).diff(judged.target.path)[2:]
        except AcesError as error:
            yield [str(error)], "text"
        else:
            more = len(diff) - _MOST_DIFF_LINES
            yield (
                diff[:_MOST_DIFF_LINES] + ([f"and {count(more, 'more line')}"] if more > 0 else []),
                "diff",
            )


def _ranking(judged: Judged) -> Iterator[str]:
    groups = judged.groups
    shown = [g for i, g in enumerate(groups) if i < _MOST_GROUPS or g[0].name == CURRENT]
    labels = [shortened(some([candidate.name for candidate in group]), 40) for group in shown]
    width = max(map(len, ["candidates", *labels]))
    yield f"rank  {'candidates':{width}}   passes"
    for (leader, *_), label in zip(shown, labels, strict=True):
        row = judged.result.matrix[leader.name]
        passes = f"{row.count(Outcome.PASSED)}/{len(row)}"
        anchors = (
            f"  fails {count(leader.anchors_failed, 'anchor')}" if leader.anchors_failed else ""
        )
        yield f"{leader.rank:>4}  {label:{width}}  {passes:>7}{anchors}"
    if hidden := len(groups) - len(shown):
        yield f"      and {count(hidden, 'more group')}"


def _inputs(judged: Judged) -> Iterator[str]:
    for difference in judged.result.differences[:_MOST_INPUTS]:
        yield ""
        yield shortened(difference.call, 80) + (
            "  (no test tries this)" if difference.probe else ""
        )
        for answer in difference.answers[:_MOST_ANSWERS]:
            names = some(sorted(answer.candidates, key=lambda name: name != CURRENT))
            verb = "raises" if answer.raised else "gives"
            yield f"  {verb} {shortened(answer.value, 40)} in {names}"


def _notes(judged: Judged) -> list[str]:
    notes = judged.warnings[:_MOST_NOTES]
    return ([""] if notes else []) + notes
