"""The tools, as the Model Context Protocol offers them. No code of the user's runs here."""

# No lazy annotations, since the SDK reads them to make each tool's schema.

import asyncio
import itertools
import json
import os
import sys
import tempfile
from collections import deque
from importlib import metadata
from pathlib import Path
from typing import Annotated, Any, TypeVar

import anyio
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

from pytest_aces.core.findings import Finding
from pytest_aces.core.records import load
from pytest_aces.core.result import Result
from pytest_aces.core.source import git
from pytest_aces.mcp_server import results, wording
from pytest_aces.operations import child

T = TypeVar("T")

_INSTRUCTIONS = (
    "Call check before you tell the user that a change to Python code or tests is done. To fix one "
    "function, call brief, submit, and then apply. To choose among branches, call compare. Each "
    "result has `next`, which says what would help most."
)
_TARGET = Field(description="A function, as path/to/file.py::name or path.py::Class.method.")
_EITHER = Field(description="A function, as path/to/file.py::name, or . for the compared patches.")


def _annotations(*, writes: bool, replaces: bool = False) -> ToolAnnotations:
    return ToolAnnotations(
        read_only_hint=not writes, destructive_hint=replaces, open_world_hint=False
    )


class Tools:
    def __init__(self, root: Path) -> None:
        self._root = root
        #: Two runs of one test suite could get in each other's way.
        self._turn = asyncio.Lock()
        self._findings: list[Finding] = []

    async def check(
        self,
        context: Context,
        ref: Annotated[str, Field(description="What to compare with. Default: main.")] = "",
    ) -> results.Findings:
        """Run the tests, and judge all that differs from the default branch, uncommitted work too.

        It finds old tests that were removed or loosened, code that special-cases a test, new tests
        that check nothing, and changed lines that no test would miss.
        """
        words = ["check", *([f"--aces-since={ref}"] if ref else [])]
        result, status = await self._judge(context, words)
        self._findings = result.findings
        return wording.of_check(result, status)

    async def compare(
        self,
        context: Context,
        patches: Annotated[
            list[str], Field(description="Branches, globs of them, worktrees or diff files.")
        ],
    ) -> results.TargetRanking:
        """Rank several attempts at one task, by running the tests of each on all the others."""
        allowed = [self._root.resolve(), *git.worktrees(self._root)]
        for name in patches:
            path = (self._root / os.path.expanduser(name)).resolve()
            if name.startswith("-") or not (path in allowed or path.is_relative_to(allowed[0])):
                raise ToolError(f"{name} is no ref, no worktree, and no file of this project.")
        result = (await self._judge(context, ["compare", *patches]))[0]
        if not result.targets:
            raise ToolError(" ".join(result.problems))
        notes = result.problems + result.notes
        return await self._do(context, results.TargetRanking, "ranking", target=".", notes=notes)

    async def brief(
        self,
        context: Context,
        target: Annotated[str, _TARGET],
        spec: Annotated[str, Field(description="What it should do, such as a bug report.")] = "",
    ) -> results.Brief:
        """Get what you need to write candidates and tests for one function.

        That is its signature and docs, its callers, and what the user's tests expect of it. The
        body is left out, so that your tests do not inherit its bugs.
        """
        return await self._do(context, results.Brief, "brief", target=target, spec=spec)

    async def submit(
        self,
        context: Context,
        target: Annotated[str, _TARGET],
        candidates: Annotated[
            list[str], Field(description="Each is a whole definition, with its new imports.")
        ] = [],  # noqa: B006 (the SDK shows the default in the schema, and nothing changes it)
        tests: Annotated[list[str], Field(description="Each is a file of pytest tests.")] = [],  # noqa: B006
    ) -> results.TargetRanking:
        """Add candidates and tests to a function's pool in .aces, and judge the whole pool.

        Every test runs on every candidate and on the code on disk, which is called current. The
        source is not changed. With nothing to add, it judges again.
        """
        given = {"target": target, "candidates": candidates, "tests": tests}
        return await self._do(context, results.TargetRanking, "submit", **given)

    async def questions(
        self, context: Context, target: Annotated[str, _EITHER]
    ) -> results.Questions:
        """List the questions whose answers would settle most between the judged candidates."""
        return await self._do(context, results.Questions, "questions", target=target)

    async def answer(
        self,
        context: Context,
        target: Annotated[str, _EITHER],
        subject: Annotated[str, Field(description="A question's subject: a test's id, or a call.")],
        answer: Annotated[
            str,
            Field(
                description="For a test, right or wrong. For a call, a literal or 'raises NAME'."
            ),
        ],
    ) -> results.TargetRanking:
        """Answer a question, and rank again. A model's answer is evidence, and no anchor."""
        given = {"target": target, "subject": subject, "answer": answer}
        return await self._do(context, results.TargetRanking, "answer", **given)

    async def show(
        self,
        context: Context,
        target: Annotated[str | None, _EITHER] = None,
        candidate: str | None = None,
        offset: Annotated[int, Field(ge=0, description="Findings or lines to pass over.")] = 0,
    ) -> results.Shown:
        """Read without running anything: a candidate's diff, or a target's latest ranking.

        With no target, it gives the findings of the latest check. Use offset where a result says
        that there are more.
        """
        if target is None:
            findings, more = wording.page(self._findings, offset)
            return results.Shown(findings=findings, more=more)
        given = {"target": target, "candidate": candidate, "offset": offset}
        return await self._do(context, results.Shown, "show", **given)

    async def apply(
        self,
        context: Context,
        target: Annotated[str, _EITHER],
        candidate: Annotated[str | None, Field(description="Default: the best one.")] = None,
        with_tests: Annotated[
            bool, Field(description="Also add the tests that show what it fixes to the suite.")
        ] = False,
    ) -> results.Applied:
        """Write a judged candidate or patch into the source, if the whole suite passes with it."""
        given = {"target": target, "candidate": candidate, "with_tests": with_tests}
        return await self._do(context, results.Applied, "apply", **given)

    async def _judge(self, context: Context, words: list[str]) -> tuple[Result, int]:
        with tempfile.TemporaryDirectory(prefix="aces-") as folder:
            report = Path(folder, "result.json")
            flags = ["--aces-quiet", "--color=no", f"--aces-json={report}"]
            content, status = await self._run(context, ["pytest_aces", *words, *flags], report)
        return load(Result, content), status

    async def _do(self, context: Context, kind: type[T], operation: str, **arguments: object) -> T:
        with tempfile.TemporaryDirectory(prefix="aces-") as folder:
            Path(folder, "request.json").write_text(json.dumps([operation, arguments]), "utf-8")
            words = ["pytest_aces.mcp_server.operations", folder]
            return load(kind, (await self._run(context, words, Path(folder, "result.json")))[0])

    async def _run(self, context: Context, words: list[str], result: Path) -> tuple[Any, int]:
        """Return the content of the file that the child writes, and its status."""
        output: deque[str] = deque(maxlen=1000)
        async with self._turn:
            words = [sys.executable, "-m", *words]
            running = asyncio.ensure_future(child.run(words, self._root, output.append))
            try:
                for step in itertools.count(1):
                    if (await asyncio.wait([running], timeout=1))[0]:
                        break
                    stages = filter(None, map(child.stage_in, reversed(output)))
                    await context.report_progress(step, None, next(stages, "running the tests"))
            finally:
                running.cancel()
                with anyio.CancelScope(shield=True):
                    await asyncio.wait([running])
        lines = [line for line in output if not child.stage_in(line)]
        if not result.exists():
            raise ToolError(child.explanation(lines) or "\n".join(lines[-15:])[-2000:])
        return json.loads(result.read_bytes()), running.result()


def serve(root: Path) -> None:
    child.end_with_us()
    version = metadata.version("pytest-aces")
    server, tools = (
        MCPServer("pytest-aces", instructions=_INSTRUCTIONS, version=version),
        Tools(root),
    )
    # To run the user's tests can do whatever those do, so it does not count as only reading.
    for tool in (tools.check, tools.compare, tools.brief, tools.submit, tools.answer):
        server.add_tool(tool, annotations=_annotations(writes=True))
    for reader in (tools.questions, tools.show):
        server.add_tool(reader, annotations=_annotations(writes=False))
    server.add_tool(tools.apply, annotations=_annotations(writes=True, replaces=True))
    server.run()
