"""The server's state, and how it keeps the editor up to date."""

from __future__ import annotations

import asyncio
import gc
from collections.abc import Coroutine, Iterable
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer

from lsp_server.client import Abilities
from lsp_server.diagnostics import diagnostics
from lsp_server.text import label
from lsp_server.workspace import Workspace, path_of
from pytest_aces.core.errors import AcesError
from pytest_aces.operations import child

#: Seconds between looks at the disk. Not every editor watches files, and none watches them all.
_POLL = 0.5
#: Seconds without typing before the diagnostics follow.
_PAUSE = 0.15


@dataclass(frozen=True)
class RunningCommand:
    """A command at work."""

    name: str
    path: Path
    #: A function of that file, or else what messages call the work.
    subject: str
    task: asyncio.Task[None]


class Server(LanguageServer):
    files: Workspace
    client: Abilities

    def __init__(self) -> None:
        super().__init__(
            "aces-lsp",
            metadata.version("pytest-aces"),
            # pygls applies incremental changes wrongly to a file with a form feed in it.
            text_document_sync_kind=types.TextDocumentSyncKind.Full,
        )
        #: By project. Two runs of one test suite could get in each other's way.
        self.runs: dict[Path, RunningCommand] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._outdated: set[Path] = set()
        self._published: set[Path] = set()
        self._pause: asyncio.TimerHandle | None = None

    def serve(self) -> None:
        child.end_with_us()
        # Each edit makes syntax trees. Collecting after every few would stall a hover for 60 ms.
        gc.set_threshold(100_000, 50, 100)
        self.start_io()

    def spawn(self, work: Coroutine[None, None, None]) -> asyncio.Task[None]:
        """Do it in the background. An ``AcesError`` is shown to the user."""

        def finished(task: asyncio.Task[None]) -> None:
            self._tasks.discard(task)
            if not task.cancelled() and (error := task.exception()):
                if not isinstance(error, AcesError | JsonRpcException):
                    raise error
                self.say(str(error), types.MessageType.Error)

        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(finished)
        return task

    async def finish(self) -> None:
        """Stop whatever is running, and wait until it has stopped."""
        if self._pause:
            self._pause.cancel()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def say(self, message: str, kind: types.MessageType = types.MessageType.Info) -> None:
        self.window_show_message(types.ShowMessageParams(kind, label(f"aces: {message}")))

    async def ask(
        self,
        message: str,
        buttons: Iterable[str],
        kind: types.MessageType = types.MessageType.Warning,
    ) -> str | None:
        """Return the button that the user presses, which may take for ever."""
        actions = [types.MessageActionItem(label(button)) for button in buttons]
        params = types.ShowMessageRequestParams(kind, label(f"aces: {message}"), actions)
        chosen = await self.window_show_message_request_async(params)
        return chosen.title if chosen else None

    def follow_folders(self) -> None:
        named = [folder.uri for folder in self.workspace.folders.values()]
        folders = map(path_of, named or [self.workspace.root_uri or ""])
        self.files.set_folders([folder for folder in folders if folder])

    async def watch(self) -> None:
        while True:
            self.reload()
            await asyncio.sleep(_POLL)

    def reload(self) -> None:
        changed, problems = self.files.reload()
        if problems:
            others = f" The same goes for {len(problems) - 1} more." if len(problems) > 1 else ""
            self.say(problems[0] + others, types.MessageType.Warning)
        if changed:
            self.outdate(changed)

    def refresh_lenses(self) -> None:
        if self.client.refreshes_lenses:
            self.workspace_code_lens_refresh(None)

    def outdate(self, paths: Iterable[Path]) -> None:
        """Publish these files' diagnostics and lenses again, once things are quiet."""
        self._outdated.update(paths)
        if not self._outdated:
            return
        if self._pause:
            self._pause.cancel()
        loop = asyncio.get_running_loop()
        self._pause = loop.call_later(_PAUSE, lambda: self.spawn(self._publish()))

    async def _publish(self) -> None:
        # Once the user types again, the rest waits for the next pause.
        pause = self._pause
        self.refresh_lenses()
        while self._outdated and self._pause is pause:
            path = self._outdated.pop()
            found = diagnostics(self.files, path)
            if found or path in self._published:
                self._published.add(path)
                uri = self.files.document(path).uri
                self.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, found))
            # Long enough for the thread that reads requests to hand one over.
            await asyncio.sleep(0.001)
