"""Run our commands for an agent, each in a child and one at a time."""

from __future__ import annotations

import asyncio
import json
import sys
import tempfile
from collections import deque
from pathlib import Path
from typing import Any, TypeVar

from pytest_aces.core.errors import AcesError
from pytest_aces.core.records import load
from pytest_aces.core.result import Result
from pytest_aces.mcp_server import worktrees
from pytest_aces.operations import child

T = TypeVar("T")


class Children:
    def __init__(self) -> None:
        #: Two runs of one test suite could get in each other's way.
        self._turn = asyncio.Lock()
        #: What the latest child said about how far it is.
        self.stage = "running the tests"

    async def judge(self, root: Path, words: list[str]) -> Result:
        """Return the result of ``aces check`` or ``aces compare``."""
        with tempfile.TemporaryDirectory(prefix="aces-") as folder:
            report = Path(folder, "result.json")
            flags = ["--aces-quiet", "--color=no", f"--aces-json={report}"]
            content, status = await self._run(root, ["pytest_aces", *words, *flags], report)
        result = load(Result, content)
        # The command may still fail after it has written its report.
        result.status = result.status or status
        return result

    async def operate(self, root: Path, kind: type[T], operation: str, /, **arguments: object) -> T:
        """Return the result of one of the ``operations``."""
        with tempfile.TemporaryDirectory(prefix="aces-") as folder:
            Path(folder, "request.json").write_text(json.dumps([operation, arguments]), "utf-8")
            words = ["pytest_aces.mcp_server.operations", folder]
            return load(kind, (await self._run(root, words, Path(folder, "result.json")))[0])

    async def _run(self, root: Path, words: list[str], result: Path) -> tuple[Any, int]:
        """Return the content of the file that the child writes, and its status."""
        lines: deque[str] = deque(maxlen=15)

        def on_line(line: str) -> None:
            if stage := child.stage_in(line):
                self.stage = stage
            else:
                lines.append(line)

        async with self._turn:
            self.stage, words = "running the tests", [sys.executable, "-m", *words]
            status = await child.run(words, root, on_line, worktrees.import_path(root))
        if not result.exists():
            raise AcesError(child.explanation(list(lines)) or "\n".join(lines)[-2000:])
        return json.loads(result.read_bytes()), status
