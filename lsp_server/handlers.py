"""The protocol's requests and commands. These only translate: other modules do the work."""

from __future__ import annotations

import asyncio
import inspect
import os
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from lsprotocol import types

from lsp_server import commands, model_choice, project_runs, reviewing, runs, staleness
from lsp_server.actions import Actions
from lsp_server.client import Abilities
from lsp_server.hover import hover
from lsp_server.lenses import lenses
from lsp_server.proposals import Proposal, propose
from lsp_server.results import Judged
from lsp_server.server import Server
from lsp_server.showing import show_file, show_lines
from lsp_server.text import label
from lsp_server.workspace import Workspace, path_of
from pytest_aces.core.errors import AcesError
from pytest_aces.core.source.diffs import overlay_diff
from pytest_aces.core.source.python_file import decode
from pytest_aces.core.storage.files import write_atomically

server = Server()


@server.feature(types.INITIALIZE)
def initialize(params: types.InitializeParams) -> None:
    server.client = Abilities.of(params.capabilities)
    server.files = Workspace(server.workspace.position_codec)


@server.feature(types.INITIALIZED)
def initialized(params: types.InitializedParams) -> None:
    server.follow_folders()
    server.reload()
    server.spawn(server.watch())


@server.feature(types.SHUTDOWN)
async def shutdown(params: None) -> None:
    await server.finish()


@server.feature(types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS)
def did_change_folders(params: types.DidChangeWorkspaceFoldersParams) -> None:
    server.follow_folders()
    server.reload()


@server.feature(types.WORKSPACE_DID_CHANGE_CONFIGURATION)
def did_change_configuration(params: types.DidChangeConfigurationParams) -> None:
    """Do nothing, since each command asks for the settings. Without this, pygls logs a warning."""


@server.feature(types.TEXT_DOCUMENT_DID_OPEN)
def did_open(params: types.DidOpenTextDocumentParams) -> None:
    item = params.text_document
    if path := path_of(item.uri):
        server.files.open(path, item.uri, item.text, item.version)
        server.reload()
        server.outdate(server.files.affected_by(path))


@server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
def did_change(params: types.DidChangeTextDocumentParams) -> None:
    item = params.text_document
    if path := path_of(item.uri):
        server.files.change(path, server.workspace.get_text_document(item.uri).source, item.version)
        server.outdate(server.files.affected_by(path))


@server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
def did_close(params: types.DidCloseTextDocumentParams) -> None:
    if path := path_of(params.text_document.uri):
        server.files.close(path)
        server.outdate(server.files.affected_by(path))


@server.feature(types.TEXT_DOCUMENT_HOVER)
def on_hover(params: types.HoverParams) -> types.Hover | None:
    path = path_of(params.text_document.uri)
    if not (path and server.files.results.about(path)):
        return None
    document = server.files.document(path)
    return hover(server.files, document, params.position, markdown=server.client.reads_markdown)


@server.feature(types.TEXT_DOCUMENT_CODE_LENS)
def code_lens(params: types.CodeLensParams) -> list[types.CodeLens]:
    if not (path := path_of(params.text_document.uri)):
        return []
    run = server.runs.get(server.files.root_of(path)) if server.runs else None
    return list(lenses(server.files, server.files.document(path), run.subject if run else None))


@server.feature(types.TEXT_DOCUMENT_CODE_ACTION, types.CodeActionOptions(resolve_provider=True))
def code_action(params: types.CodeActionParams) -> list[types.CodeAction]:
    if not (path := path_of(params.text_document.uri)):
        return []
    actions = Actions(server.files, server.client, server.files.document(path))
    busy = bool(server.runs) and server.files.root_of(path) in server.runs
    return actions.at(params.range.start.line, params.context, busy)


@server.feature(types.CODE_ACTION_RESOLVE)
def resolve_action(action: types.CodeAction) -> types.CodeAction:
    match action.data:
        case [str(uri), str(qualname), str(candidate)]:
            try:
                action.edit = _edit(_proposal(_file(uri), qualname, candidate))
            except AcesError as error:
                server.say(str(error), types.MessageType.Error)
    return action


Handler = Callable[..., Awaitable[object]]


def command(name: str) -> Callable[[Handler], Handler]:
    """Register a command. Its first argument becomes a path, and a mistake becomes a message."""

    def register(handler: Handler) -> Handler:
        expected = ["uri", *list(inspect.signature(handler).parameters)[1:]]

        @server.command(name)
        async def run(*arguments: Any) -> object:
            try:
                if [type(argument) for argument in arguments] != [str] * len(expected):
                    raise AcesError(f"{name} takes these strings: {', '.join(expected)}.")
                return await handler(_file(arguments[0]), *arguments[1:])
            except AcesError as error:
                server.say(str(error), types.MessageType.Error)
                return None

        return handler

    return register


@command(commands.JUDGE)
async def judge(path: Path, function: str) -> None:
    runs.start(server, commands.JUDGE, path, function)


@command(commands.GENERATE)
async def generate(path: Path, function: str) -> None:
    server.spawn(model_choice.start(server, commands.GENERATE, path, function))


@command(commands.EVOLVE)
async def evolve(path: Path, function: str) -> None:
    server.spawn(model_choice.start(server, commands.EVOLVE, path, function))


@command(commands.STOP)
async def stop(path: Path, function: str) -> None:
    runs.stop(server, path)


@command(commands.APPLY)
async def apply(path: Path, function: str, candidate: str) -> None:
    """Apply a candidate.

    A second click may come while the edit is on its way, or after it has arrived.
    """
    files, judged = server.files, _judged(path, function)
    text = files.document(path).text
    if files.edited.get(path) == text or staleness.applied(files, judged):
        return
    edit = _edit(propose(files, judged, candidate))
    params = types.ApplyWorkspaceEditParams(edit, label(f"Apply {candidate}"))
    files.edited[path], reply = text, None
    try:
        reply = await server.workspace_apply_edit_async(params)
    finally:
        if not (reply and reply.applied):
            files.edited.pop(path, None)
    if not reply.applied:
        raise AcesError(f"The editor did not apply {candidate}. {reply.failure_reason or ''}")


@command(commands.SPLICE)
async def splice(path: Path, function: str, candidate: str) -> dict[str, str]:
    """Return the spliced file, for an editor that draws the diff itself."""
    proposal = _proposal(path, function, candidate)
    return {"before": proposal.document.source.text, "after": proposal.text}


@command(commands.PREVIEW)
async def preview(path: Path, function: str, candidate: str) -> None:
    judged = _judged(path, function)
    diff = propose(server.files, judged, candidate).diff(judged.target.path)
    await show_lines(server, judged.root, f"{candidate}.diff", diff)


@command(commands.CHECK)
async def check(path: Path) -> None:
    project_runs.check(server, path)


@command(commands.REPEAT)
async def repeat(path: Path) -> None:
    project_runs.repeat(server, path)


@command(commands.SHOW_RANKING)
async def show_ranking(path: Path) -> None:
    await project_runs.show_ranking(server, path)


@command(commands.COMPARE)
async def compare(path: Path, patches: str) -> None:
    project_runs.compare(server, path, patches)


@command(commands.APPLY_PATCH)
async def apply_patch(path: Path, patch: str) -> None:
    project_runs.apply_patch(server, path, patch, with_tests=False)


@command(commands.APPLY_PATCH_WITH_TESTS)
async def apply_patch_with_tests(path: Path, patch: str) -> None:
    project_runs.apply_patch(server, path, patch, with_tests=True)


@command(commands.PREVIEW_PATCH)
async def preview_patch(path: Path, patch: str) -> None:
    from pytest_aces.compare.choice import Choice

    (choice := Choice(root := server.files.root_of(path), patch)).check_unchanged()
    await show_lines(server, root, f"{patch}.diff", overlay_diff(root, choice.overlay))


@command(commands.OPEN)
async def open_file(path: Path) -> None:
    if server.client.shows_documents:
        await show_file(server, path)


@command(commands.CREATE)
async def create(path: Path, text: str) -> None:
    """Make a file of tests. Not every editor can do that as part of an edit."""
    if os.path.lexists(path):
        raise AcesError(f"{path.name} exists by now, so it was left alone.")
    write_atomically(path, text.encode(decode(text.encode(), path.name)[1]))
    server.reload()
    await show_file(server, path)


@command(commands.ACCEPT_FINDING)
async def accept_finding(path: Path, key: str) -> None:
    server.spawn(reviewing.accept_finding(server, path, key))


@command(commands.ACCEPT)
async def accept(path: Path, function: str, test: str) -> None:
    await _answer(_judged(path, function), test, right=True)


@command(commands.REJECT)
async def reject(path: Path, function: str, test: str) -> None:
    await _answer(_judged(path, function), test, right=False)


@command(commands.WITHDRAW)
async def withdraw(path: Path, function: str, test: str) -> None:
    await _answer(_judged(path, function), test, right=None)


async def _answer(judged: Judged, test: str, *, right: bool | None) -> None:
    done = await asyncio.to_thread(reviewing.answer, judged, test, right=right)
    server.reload()
    server.say(done)


def _file(uri: str) -> Path:
    if not (path := path_of(uri)):
        raise AcesError(f"{uri} is not a file. Save it in your project first.")
    return path


def _judged(path: Path, function: str) -> Judged:
    server.reload()
    if not (judged := server.files.results.find(path, function)):
        raise AcesError(f"{function} in {path.name} has not been judged. Run: pytest --aces")
    return judged


def _proposal(path: Path, function: str, candidate: str) -> Proposal:
    return propose(server.files, _judged(path, function), candidate)


def _edit(proposal: Proposal) -> types.WorkspaceEdit:
    return server.client.edit(proposal.document, proposal.edits())
