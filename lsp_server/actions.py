"""Code actions, on targets, on generated tests and on saved findings."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from lsprotocol import types

from lsp_server import commands, diagnostics, findings, fixes, lenses, patches, placement, staleness
from lsp_server.changes import changes_between
from lsp_server.client import Abilities
from lsp_server.document import Document
from lsp_server.placement import Placed
from lsp_server.proposals import judged_candidate, propose
from lsp_server.results import Judged
from lsp_server.text import label
from lsp_server.workspace import Workspace
from pytest_aces.core.errors import AcesError
from pytest_aces.core.matrix import CURRENT
from pytest_aces.core.node_id import NodeId
from pytest_aces.core.result import JudgedTest, Verdict
from pytest_aces.core.source.excerpts import without
from pytest_aces.core.source.python_file import split_lines
from pytest_aces.core.target import FOLDER, Target
from pytest_aces.core.wording import count, shortened
from pytest_aces.reports import wording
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
        path = self.document.path
        here = [
            placed
            for placed in placement.placed_in(self.workspace, path)
            if (start := placed.where.start.line) == line
            or (name and not placed.is_about_a_line and self.document.function_at(start) == name)
        ]
        found = [action for placed in here for action in self._on_finding(placed)]
        judged = self.workspace.results.find(path, name)
        if judged and (not judged.has_no_pool or (is_asked and judged.better)):
            found += self._on_target(judged, is_asked)
        # An answer does nothing for a check's finding, nor where no candidates compete.
        is_old = any(placed.finding.kind in fixes.RESTORABLE for placed in here)
        is_checked = any(checked.run.base for checked in self.workspace.checks.about(path))
        for judged in self.workspace.results.about(path):
            if is_old or (judged.has_no_pool and is_checked):
                continue
            for test in judged.generated_tests.get(path, []):
                is_wanted = is_asked or test.verdict is not Verdict.CONSISTENT
                if is_wanted and findings.function_name(test) == name:
                    found += self._on_test(judged, test)
        if is_asked and not busy:
            offers = [
                *lenses.running_again(self.workspace, self.document),
                *patches.offers(self.workspace, self.document, is_brief=False),
            ]
            found += [types.CodeAction(offer.title, command=offer) for offer in offers]
        if is_asked and name:
            found += self._runs(name, busy)
        # A check and a pool may offer the same.
        titled = {action.title: action for action in found}.values()
        return [action for action in titled if not context.only or action.kind in context.only]

    def _on_finding(self, placed: Placed) -> Iterator[types.CodeAction]:
        finding, diagnostic = placed.finding, diagnostics.on_finding(self.workspace, placed)
        if finding.fix and finding.targets:
            target = Target.from_id(finding.targets[0])
            path = placed.checked.root / target.path
            if judged := self.workspace.results.find(path, target.qualname):
                offer = {finding.fix: f"Apply {finding.fix}, which passes the test"}
                yield from self._applying(judged, offer, diagnostic)
        for title, tests, text in fixes.rewrites(self.workspace, placed):
            action = types.CodeAction(label(title), _FIX, [diagnostic])
            if not (tests.text or tests.path.exists()):
                if tests.path.resolve().is_relative_to(placed.checked.root.resolve()):
                    action.command = commands.command(title, commands.CREATE, tests.uri, text)
            elif tests.parses:
                edits = tests.edits(changes_between(tests.lines, split_lines(text)))
                action.edit = self.client.edit(tests, edits)
                if tests.path != self.document.path:
                    action.command = commands.command(title, commands.OPEN, tests.uri)
            if action.edit or action.command:
                yield action
        if placed.is_stale:
            return
        test = NodeId.parse(finding.test or "")
        if finding.kind == Verdict.VACUOUS and not test.parameters:
            yield from self._deleting(test.qualname, test.local)
        title = f"Accept the finding on {wording.title(finding)} ({finding.kind}), with a reason"
        yield _running(title, _FIX, commands.ACCEPT_FINDING, self.document.uri, placed.key)

    def _on_target(self, judged: Judged, is_asked: bool) -> Iterator[types.CodeAction]:
        diagnostic = diagnostics.on_target(self.workspace, judged)
        yield from self._applying(judged, _offers(judged), diagnostic)
        # What is stale is withheld, and this says why.
        if is_asked and (why := staleness.reason(self.workspace, judged)):
            target = self.document.uri, judged.qualname
            yield _running(f"Judge again: {why}", None, commands.JUDGE, *target)

    def _applying(
        self, judged: Judged, titles: dict[str, str], diagnostic: types.Diagnostic | None
    ) -> Iterator[types.CodeAction]:
        """Yield an action that applies each of these candidates, and then one that previews it."""
        document, offered = self.workspace.document(judged.path), []
        target = document.uri, judged.qualname
        for name, title in titles.items():
            action = types.CodeAction(label(title), _FIX, [diagnostic] if diagnostic else None)
            action.is_preferred = name == judged.better or None
            with contextlib.suppress(AcesError):
                if self.client.resolves_edits:
                    judged_candidate(self.workspace, judged, name)
                    action.data = [*target, name]
                else:
                    edits = propose(self.workspace, judged, name).edits()
                    action.edit = self.client.edit(document, edits)
                offered.append(name)
                yield action
        for name in offered:
            yield _running(f"Preview the diff of {name}", _FIX, commands.PREVIEW, *target, name)

    def _on_test(self, judged: Judged, test: JudgedTest) -> Iterator[types.CodeAction]:
        if findings.has_changed(self.document, test):
            return
        name, function = short_name(test), findings.function_name(test)
        cases = list(map(findings.function_name, judged.generated_tests[self.document.path]))
        # One case of several cannot be deleted, since all would go.
        if (test.right is False or test.verdict is Verdict.VACUOUS) and cases.count(function) == 1:
            yield from self._deleting(function, name)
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

    def _deleting(self, function: str, name: str) -> Iterator[types.CodeAction]:
        source = self.document.source
        if self.document.parses and (nodes := self.document.definitions(function)):
            edits = self.document.edits(changes_between(source.lines, without(source, nodes).lines))
            edit = self.client.edit(self.document, edits)
            yield types.CodeAction(label(f"Delete {name}"), _FIX, edit=edit)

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
