"""An editor for tests: pytest-lsp's client, with buffers that edits are applied to."""

import asyncio
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest_lsp
from lsprotocol import types
from pygls.uris import to_fs_path

# Loading every installed plugin would double the time of each run.
ENV = {
    **{k: v for k, v in os.environ.items() if not k.startswith(("PYTEST_", "GITHUB_", "OPENAI_"))},
    "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    "PYTEST_PLUGINS": "pytest_aces.plugin",
    "VIRTUAL_ENV": "",
    "no_proxy": "127.0.0.1",
}
POOL_TESTS = ".aces/latency/median/tests/test_median.py"


def python(root, *args):
    """Run Python in a terminal of its own, as it were."""
    done = subprocess.run(
        [sys.executable, *args], cwd=root, env=ENV, capture_output=True, text=True
    )
    print(done.stdout, done.stderr)
    return done.returncode


async def until(condition):
    """Wait for something that the server does in its own time, and return it."""
    for _ in range(1500):
        if found := condition():
            return found
        await asyncio.sleep(0.02)
    raise AssertionError("It never happened.")


class Editor:
    @classmethod
    async def start(cls, capabilities, folders=()):
        config = pytest_lsp.ClientServerConfig(
            server_command=[sys.executable, "-m", "lsp_server"], server_env=ENV
        )
        self = cls(await config.start())
        folders = [types.WorkspaceFolder(folder.as_uri(), folder.name) for folder in folders]
        params = types.InitializeParams(capabilities, workspace_folders=folders)
        self.server = (await self.client.initialize_session(params)).capabilities
        return self

    def __init__(self, client):
        self.client = client
        self.buffers = {}
        self.lens_refreshes = 0
        self.questions, self.opened_settings, self.clicks = [], [], False
        # lsprotocol takes any action that has a command for a bare command.
        converter = client.protocol._converter
        converter.register_structure_hook(
            types.Command | types.CodeAction,
            lambda data, _: converter.structure(data, types.CodeAction),
        )

        @client.feature(types.WORKSPACE_APPLY_EDIT)
        def apply_edit(params):
            self.apply(params.edit)
            return types.ApplyWorkspaceEditResult(applied=True)

        @client.feature(types.WINDOW_SHOW_MESSAGE_REQUEST)
        def ask(params):
            self.questions.append(params)
            return params.actions[0] if self.clicks else None

        @client.feature("aces/openSetting")
        def open_setting(params):
            self.opened_settings.append(params.name)

        @client.feature(types.WORKSPACE_CODE_LENS_REFRESH)
        def refresh(params):
            self.lens_refreshes += 1

    async def quit(self):
        await self.client.shutdown_session()
        await self.client.stop()

    def reset(self):
        for buffer in list(self.buffers.values()):
            buffer.close()
        self.client.messages.clear()
        self.questions.clear()
        self.clicks = False
        self.client.shown_documents.clear()
        self.client.progress_reports.clear()
        self.client.set_configuration({})

    def open(self, path, text=None):
        buffer = Buffer(self, path, path.read_bytes().decode("utf-8-sig") if text is None else text)
        self.buffers[buffer.uri] = buffer
        item = types.TextDocumentItem(buffer.uri, "python", buffer.version, buffer.text)
        self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))
        return buffer

    def settings(self, **settings):
        self.client.set_configuration(settings, section="aces")

    async def diagnostics(self, path, *codes):
        """Wait until the file has diagnostics with just these codes."""

        def published():
            return self.client.diagnostics.get(path.as_uri(), [])

        try:
            await until(lambda: sorted(d.code for d in published()) == sorted(codes))
        except AssertionError:
            raise AssertionError(f"Expected {codes}, but the editor has {published()}") from None
        return {diagnostic.code: diagnostic for diagnostic in published()}

    async def execute(self, name, *arguments):
        params = types.ExecuteCommandParams(name, list(arguments))
        return await self.client.workspace_execute_command_async(params)

    async def message(self):
        """Wait for the next one."""
        return (await until(lambda: self.client.messages)).pop(0).message

    async def shown(self):
        """Wait for the server to open a file, and return its text."""
        uri = (await until(lambda: self.client.shown_documents)).pop(0).uri
        return Path(to_fs_path(uri)).read_text("utf-8")

    async def perform(self, action):
        if action.data:
            action = await self.client.code_action_resolve_async(action)
        if action.edit:
            self.apply(action.edit)
        if action.command:
            await self.execute(action.command.command, *action.command.arguments)

    def apply(self, edit):
        changes = dict(edit.changes or {})
        for change in edit.document_changes or []:
            assert change.text_document.version == self.buffers[change.text_document.uri].version
            changes[change.text_document.uri] = change.edits
        ((uri, edits),) = changes.items()
        buffer = self.buffers[uri]
        text = buffer.text
        for one in sorted(edits, key=lambda one: one.range.start, reverse=True):
            start, end = buffer.offset(one.range.start), buffer.offset(one.range.end)
            text = text[:start] + one.new_text + text[end:]
        buffer.set(text)


class Buffer:
    def __init__(self, editor, path: Path, text):
        self.editor, self.client = editor, editor.client
        self.path, self.uri, self.text, self.version = path, path.as_uri(), text, 1
        self.id = types.TextDocumentIdentifier(self.uri)
        is_utf8 = editor.server.position_encoding == "utf-8"
        self._codec, self._width = ("utf-8", 1) if is_utf8 else ("utf-16-le", 2)

    def set(self, text):
        self.text, self.version = text, self.version + 1
        self.client.text_document_did_change(
            types.DidChangeTextDocumentParams(
                types.VersionedTextDocumentIdentifier(self.version, self.uri),
                [types.TextDocumentContentChangeWholeDocument(text)],
            )
        )

    def replace(self, old, new):
        assert self.text.count(old) == 1
        self.set(self.text.replace(old, new))

    def save(self):
        self.path.write_bytes(self.text.encode())
        self.client.text_document_did_save(types.DidSaveTextDocumentParams(self.id))

    def close(self):
        del self.editor.buffers[self.uri]
        self.client.text_document_did_close(types.DidCloseTextDocumentParams(self.id))

    def position(self, text):
        """Of the first place that has this text."""
        *above, start = self.text[: self.text.index(text)].split("\n")
        return types.Position(len(above), len(start.encode(self._codec)) // self._width)

    def offset(self, position):
        lines = re.split(r"(?<=\n)", self.text)
        line = lines[position.line].rstrip("\r\n").encode(self._codec)
        assert position.character * self._width <= len(line)
        start = line[: position.character * self._width].decode(self._codec)
        return sum(map(len, lines[: position.line])) + len(start)

    def at(self, where):
        return self.text[self.offset(where.start) : self.offset(where.end)]

    async def hover(self, text):
        params = types.HoverParams(self.id, self.position(text))
        hover = await self.client.text_document_hover_async(params)
        return hover and hover.contents.value

    async def lenses(self):
        lenses = await self.client.text_document_code_lens_async(types.CodeLensParams(self.id))
        return {lens.command.title: lens for lens in lenses}

    async def click(self, title, times=1):
        """Click the one lens whose title has this text."""
        (lens,) = (lens.command for name, lens in (await self.lenses()).items() if title in name)
        await asyncio.gather(
            *(self.editor.execute(lens.command, *lens.arguments) for _ in range(times))
        )

    async def actions(self, text, **context):
        """By title, in the server's order."""
        where = types.Range(self.position(text), self.position(text))
        params = types.CodeActionParams(self.id, where, types.CodeActionContext([], **context))
        return {a.title: a for a in await self.client.text_document_code_action_async(params)}

    async def fixes(self, text):
        return await self.actions(text, only=["quickfix"])

    async def choose(self, text, title):
        """Perform the one action whose title starts so."""
        actions = await self.actions(text)
        (action,) = (action for name, action in actions.items() if name.startswith(title))
        await self.editor.perform(action)
