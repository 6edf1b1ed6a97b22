"""Code actions, on targets, on generated tests and on gaps."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from lsprotocol import types

from lsp_server import checks, commands, diagnostics, findings, lenses, patches, staleness
from lsp_server.changes import changes_between
from lsp_server.client import Abilities
from lsp_server.document import Document
from lsp_server.proposals import judged_candidate, propose
from lsp_server.results import Judged
from lsp_server.text import label
from lsp_server.workspace import Workspace
from pytest_aces.core.errors import AcesError
from pytest_aces.core.matrix import CURRENT
from pytest_aces.core.result import JudgedTest, Verdict
from pytest_aces.core.source.excerpts import without
from pytest_aces.core.target import FOLDER
from pytest_aces.core.wording import count, shortened
from pytest_aces.reports.grid import short_name
from pytest_aces.review.correction import correction

_FIX = types.CodeActionKind.QuickFix
_MOST_OTHER_GROUPS = 3
#: The other verdicts were observed, and no answer overrules them.
_OPEN_TO_ANSWER = (Verdict.SUSPICIOUS, Verdict.POSSIBLE_BUG, Verdict.UNDECIDED, Verdict.CONSISTENT)


@dataclass(frozen=True)
class Actions:
    workspace: Workspace
    client: Abilities
    document: Document

    def at(self, line: int, context: types.CodeActionContext, busy: bool) -> list[types.CodeAction]:
        """Return the actions for a place.

        ``busy`` tells whether a command is running in the document's project.
        """
        name = self.document.function_at(line)
        # The light bulb is for findings, and what an editor does unasked must never run code.
        is_asked = context.trigger_kind != types.CodeActionTriggerKind.Automatic
        found = list(self._on_gaps(line))
        if judged := self.workspace.results.find(self.document.path, name):
            found += self._on_target(judged, is_asked)
        for judged in self.workspace.results.about(self.document.path):
            for test in judged.generated_tests.get(self.document.path, []):
                is_wanted = is_asked or test.verdict is not Verdict.CONSISTENT
                if is_wanted and findings.function_name(test) == name:
                    found += self._on_test(judged, test)
        if is_asked and not busy:
            offers = [
                *lenses.judging_again(self.workspace, self.document),
                *patches.offers(self.workspace, self.document),
            ]
            found += [types.CodeAction(offer.title, command=offer) for offer in offers]
        if is_asked and name:
            found += self._runs(name, busy)
        return [action for action in found if not context.only or action.kind in context.only]

    def _on_gaps(self, line: int) -> Iterator[types.CodeAction]:
        for root, gap in self.workspace.checks.about(self.document.path):
            where = checks.locate(self.document, gap)
            if gap.suggestion_path and where and where.start.line == line:
                tests = self.workspace.document(root / gap.suggestion_path)
                if edits := checks.adding(tests, gap):
                    diagnostic = diagnostics.on_change(self.workspace, root, gap)
                    yield types.CodeAction(
                        label(f"Add a test to {tests.path.name} that pins what this does now"),
                        _FIX,
                        [diagnostic] if diagnostic else None,
                        edit=self.client.edit(tests, edits),
                    )

    def _on_target(self, judged: Judged, is_asked: bool) -> Iterator[types.CodeAction]:
        target = self.document.uri, judged.qualname
        diagnostic = diagnostics.on_target(self.workspace, judged)
        offered = []
        for name, title in _offers(judged).items():
            action = types.CodeAction(label(title), _FIX, [diagnostic] if diagnostic else None)
            action.is_preferred = name == judged.better or None
            with contextlib.suppress(AcesError):
                if self.client.resolves_edits:
                    judged_candidate(self.workspace, judged, name)
                    action.data = [*target, name]
                else:
                    edits = propose(self.workspace, judged, name).edits()
                    action.edit = self.client.edit(self.document, edits)
                offered.append(name)
                yield action
        for name in offered:
            yield _running(f"Preview the diff of {name}", _FIX, commands.PREVIEW, *target, name)
        # What is stale is withheld, and this says why.
        if is_asked and (why := staleness.reason(self.workspace, judged)):
            yield _running(f"Judge again: {why}", None, commands.JUDGE, *target)

    def _on_test(self, judged: Judged, test: JudgedTest) -> Iterator[types.CodeAction]:
        if findings.has_changed(self.document, test):
            return
        name = short_name(test)
        if test.right is False or test.verdict is Verdict.VACUOUS:
            yield from self._deleting(judged, test)
        if staleness.withholds_tests(self.workspace, judged) or test.verdict not in _OPEN_TO_ANSWER:
            return
        if test.supported and (edit := correction(self.document.text, test)):
            old, new = (
                shortened(t, 40) for t in (self.document.text[edit.start : edit.end], edit.text)
            )
            diagnostic = diagnostics.on_test(self.workspace, judged, test)
            replacement = self.document.replacement(edit.start, edit.end, edit.text)
            yield types.CodeAction(
                label(f"Correct {name}: expect {new}, not {old}"),
                _FIX,
                [diagnostic] if diagnostic else None,
                edit=self.client.edit(self.document, [replacement]),
            )
        subject = judged.path.as_uri(), judged.qualname, test.id
        if test.right is not True:
            yield _running(f"Accept {name}: it is right", _FIX, commands.ACCEPT, *subject)
        if test.right is not False:
            yield _running(f"Reject {name}: it is wrong", _FIX, commands.REJECT, *subject)
        if test.right is not None:
            yield _running(f"Withdraw your answer about {name}", _FIX, commands.WITHDRAW, *subject)

    def _deleting(self, judged: Judged, test: JudgedTest) -> Iterator[types.CodeAction]:
        """Yield the action that deletes a test.

        One case of several gets none, since all would go.
        """
        source, name = self.document.source, findings.function_name(test)
        tests = judged.generated_tests[self.document.path]
        is_alone = sum(findings.function_name(other) == name for other in tests) == 1
        if is_alone and self.document.parses and (nodes := self.document.definitions(name)):
            edits = self.document.edits(changes_between(source.lines, without(source, nodes).lines))
            edit = self.client.edit(self.document, edits)
            yield types.CodeAction(label(f"Delete {short_name(test)}"), _FIX, edit=edit)

    def _runs(self, name: str, busy: bool) -> Iterator[types.CodeAction]:
        """Yield the actions that run a command.

        They have no kind, so no action on save selects them.
        """
        path = self.document.path
        is_test = path.match("test_*.py") or path.match("*_test.py") or path.match("conftest.py")
        if busy:
            yield _running("Stop aces", None, commands.STOP, self.document.uri, name)
        elif not is_test and FOLDER not in path.parts:
            titles = {
                commands.JUDGE: f"Judge {name}",
                commands.GENERATE: f"Generate candidates and tests for {name}",
                commands.EVOLVE: f"Evolve a fix for {name}",
            }
            for command, title in titles.items():
                yield _running(title, None, command, self.document.uri, name)
        if not busy:
            yield _running(
                "Check the change on this branch", None, commands.CHECK, self.document.uri
            )


def _offers(judged: Judged) -> dict[str, str]:
    """Return a title for each candidate that is worth applying, the best one first."""
    roles = defaultdict(list)
    if judged.better:
        roles[judged.better].append("the best candidate")
    if judged.evolved:
        roles[judged.evolved.name].append("the evolved fix")
    if judged.result.is_in_doubt:
        return {name: f"Apply {name}, the evolved fix, which may be wrong" for name in roles}
    others = [g for g in judged.groups if not any(c.name in (CURRENT, *roles) for c in g)]
    for leader, *_ in others[:_MOST_OTHER_GROUPS]:
        roles[leader.name].append(f"ranked {leader.rank}")
    failed = {c.name: c.anchors_failed for c in judged.result.candidates if c.anchors_failed}
    return {
        name: f"Apply {name}, {' and '.join(role)}"
        + (f" (fails {count(failed[name], 'anchor')})" if name in failed else "")
        for name, role in roles.items()
    }


def _running(
    title: str, kind: types.CodeActionKind | None, name: str, *arguments: str
) -> types.CodeAction:
    return types.CodeAction(label(title), kind, command=commands.command(title, name, *arguments))
