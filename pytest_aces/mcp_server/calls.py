"""Answer each call of a tool in time, since a client may give up after a minute."""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections.abc import Callable, Coroutine, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError

from pytest_aces.core.digests import digest
from pytest_aces.core.errors import AcesError
from pytest_aces.mcp_server import results, worktrees

T = TypeVar("T", bound=results.ToolResult)


@dataclass
class ToolCall(Generic[T]):
    name: str
    root: Path
    kind: type[T]
    task: asyncio.Task[T]


class Calls:
    def __init__(self, root: Path, patience: float, stage: Callable[[], str]) -> None:
        self._root, self._patience, self._stage = root, patience, stage
        #: Each call that has outlasted our patience, and for a check the code that it began with.
        self._unfinished: dict[str, tuple[ToolCall[Any], object]] = {}

    def root_in(self, folder: str) -> Path:
        with _as_tool_error():
            return worktrees.root_in(self._root, folder)

    async def start(
        self,
        context: Context,
        folder: str,
        kind: type[T],
        work: Callable[[Path], Coroutine[Any, Any, T]],
        arguments: object,
    ) -> T:
        """Return the result, or one that says how to collect it. This replaces the same call."""
        root = self.root_in(folder)
        name = digest(ascii((root, kind, arguments)).encode())[:8]
        if earlier := self._unfinished.pop(name, None):
            earlier[0].task.cancel()
        with _as_tool_error():
            code = worktrees.state_of_code(root) if kind is results.Findings else None
        call = ToolCall(name, root, kind, asyncio.create_task(work(root)))
        if (result := await self._answer(context, call)).running:
            self._unfinished[name] = call, code
        return result

    async def collect(self, context: Context, name: str) -> results.ToolResult:
        if name not in self._unfinished:
            raise ToolError(f"Nothing is running as {name!r}. Call the tool itself again.")
        call, code = self._unfinished[name]
        result: results.ToolResult = await self._answer(context, call)
        if code and not result.running and code != worktrees.state_of_code(call.root):
            raise ToolError("The code has changed since that check began. Call check again.")
        return result

    async def _answer(self, context: Context, call: ToolCall[T]) -> T:
        end = time.monotonic() + self._patience
        try:
            while not call.task.done() and (left := end - time.monotonic()) > 0:
                await context.report_progress(self._patience - left, None, self._stage())
                await asyncio.wait([call.task], timeout=min(left, 1))
        except asyncio.CancelledError:
            call.task.cancel()
            raise
        if not call.task.done():
            advice = (
                f"This has not finished ({self._stage()}), so there is no result yet. Edit "
                f"nothing, and call wait with running={call.name!r}."
            )
            return call.kind(folder=str(call.root), running=call.name, next=advice)
        if call.task.cancelled():
            raise ToolError("That call was cancelled, or a later one took its place.")
        with _as_tool_error():
            result = call.task.result()
        result.folder = str(call.root)
        return result


@contextlib.contextmanager
def _as_tool_error() -> Iterator[None]:
    try:
        yield
    except AcesError as error:
        raise ToolError(str(error)) from None
