"""The tools, as the Model Context Protocol offers them. No code of the user's runs here."""

# No lazy annotations, since the SDK reads them to make each tool's schema.

import asyncio
import os
from collections import defaultdict
from dataclasses import asdict
from importlib import metadata
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

from pytest_aces.core.result import Result
from pytest_aces.core.source import git
from pytest_aces.mcp_server import results, wording, worktrees
from pytest_aces.mcp_server.calls import Calls
from pytest_aces.mcp_server.runs import Children
from pytest_aces.operations import child

T = TypeVar("T", bound=results.ToolResult)

_INSTRUCTIONS = (
    "Call check before you tell the user that a change to Python code or tests is done. To fix one "
    "function, call brief, submit, and then apply. To choose among branches, call compare. If you "
    "work in another git worktree, give each tool that folder. Each result has `next`, which says "
    "what would help most."
)
_TARGET = Field(description="A function, as path/to/file.py::name or path.py::Class.method.")
_EITHER = Field(description="A function, as path/to/file.py::name, or . for the compared patches.")
Folder = Annotated[
    str, Field(description="The git worktree that you work in. Default: where the server started.")
]


def _annotations(*, writes: bool, replaces: bool = False) -> ToolAnnotations:
    return ToolAnnotations(
        read_only_hint=not writes, destructive_hint=replaces, open_world_hint=False
    )


class Tools:
    def __init__(self, root: Path, patience: float) -> None:
        self._children = Children()
        self._calls = Calls(root, patience, lambda: self._children.stage)
        #: The latest check in each worktree.
        self._checks: defaultdict[Path, Result] = defaultdict(Result)

    async def check(
        self,
        context: Context,
        ref: Annotated[str, Field(description="What to compare with. Default: main.")] = "",
        folder: Folder = "",
    ) -> results.Findings:
        """Run the tests, and judge all that differs from the default branch, uncommitted work too.

        It finds old tests that were removed or loosened, code that special-cases a test, new tests
        that check nothing, changes of behaviour that no test shows, and lines that none would miss.
        """

        async def work(root: Path) -> results.Findings:
            words = ["check", *([f"--aces-since={ref}"] if ref else [])]
            result = self._checks[root] = await self._children.judge(root, words)
            others = await asyncio.to_thread(worktrees.others_with_changes, root)
            return wording.of_check(result, others)

        return await self._calls.start(context, folder, results.Findings, work, ref)

    async def hand_in(
        self,
        context: Context,
        kind: Literal["gap", "changed"],
        place: Annotated[str, Field(description="The finding's place, as path:line.")],
        code: Annotated[str, Field(description="Test functions, with the imports that they need.")],
        path: Annotated[str, Field(description="The file of tests that they are meant for.")],
        folder: Folder = "",
    ) -> results.HandedIn:
        """Learn whether your test is a witness for a gap or a changed of the latest check.

        A witness tells the code from the gap's edit, or from the old code. It runs on both, as if
        it stood at the end of that file. No file is changed.
        """
        change = self._checks[self._calls.root_in(folder)].change
        since = change.since if change else ""
        given = {"kind": kind, "place": place, "code": code, "path": path, "since": since}
        return await self._do(context, folder, results.HandedIn, "hand_in", **given)

    async def compare(
        self,
        context: Context,
        patches: Annotated[
            list[str], Field(description="Branches, globs of them, worktrees or diff files.")
        ],
        folder: Folder = "",
    ) -> results.TargetRanking:
        """Rank several attempts at one task, by running the tests of each on all the others."""

        async def work(root: Path) -> results.TargetRanking:
            allowed = git.worktrees(root)
            for name in patches:
                path = (root / os.path.expanduser(name)).resolve()
                if name.startswith("-") or not (path in allowed or path.is_relative_to(root)):
                    raise ToolError(f"{name} is no ref, no worktree, and no file of this project.")
            result = await self._children.judge(root, ["compare", *patches])
            if not result.targets:
                raise ToolError(" ".join(result.problems))
            given = {"target": ".", "notes": result.problems + result.notes}
            return await self._children.operate(root, results.TargetRanking, "ranking", **given)

        return await self._calls.start(context, folder, results.TargetRanking, work, patches)

    async def wait(
        self,
        context: Context,
        running: Annotated[str, Field(description="The `running` of an unfinished result.")],
    ) -> dict[str, Any]:
        """Get the result of a tool that had not finished. Repeat this while `running` is set."""
        return asdict(await self._calls.collect(context, running))

    async def brief(
        self,
        context: Context,
        target: Annotated[str, _TARGET],
        spec: Annotated[str, Field(description="What it should do, such as a bug report.")] = "",
        folder: Folder = "",
    ) -> results.Brief:
        """Get what you need to write candidates and tests for one function.

        That is its signature and docs, its callers, and what the user's tests expect of it. The
        body is left out, so that your tests do not inherit its bugs.
        """
        return await self._do(context, folder, results.Brief, "brief", target=target, spec=spec)

    async def submit(
        self,
        context: Context,
        target: Annotated[str, _TARGET],
        candidates: Annotated[
            list[str], Field(description="Each is a whole definition, with its new imports.")
        ] = [],  # noqa: B006 (the SDK shows the default in the schema, and nothing changes it)
        tests: Annotated[list[str], Field(description="Each is a file of pytest tests.")] = [],  # noqa: B006
        folder: Folder = "",
    ) -> results.TargetRanking:
        """Add candidates and tests to a function's pool in .aces, and judge the whole pool.

        Every test runs on every candidate and on the code on disk, which is called current. The
        source is not changed. With nothing to add, it judges again.
        """
        given = {"target": target, "candidates": candidates, "tests": tests}
        return await self._do(context, folder, results.TargetRanking, "submit", **given)

    async def questions(
        self,
        context: Context,
        target: Annotated[str, _EITHER],
        folder: Folder = "",
    ) -> results.Questions:
        """List the questions whose answers would settle most between the judged candidates."""
        return await self._do(context, folder, results.Questions, "questions", target=target)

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
        folder: Folder = "",
    ) -> results.TargetRanking:
        """Answer a question, and rank again. A model's answer is evidence, and no anchor."""
        given = {"target": target, "subject": subject, "answer": answer}
        return await self._do(context, folder, results.TargetRanking, "answer", **given)

    async def show(
        self,
        context: Context,
        target: Annotated[str | None, _EITHER] = None,
        candidate: str | None = None,
        offset: Annotated[int, Field(ge=0, description="Findings or lines to pass over.")] = 0,
        folder: Folder = "",
    ) -> results.Shown:
        """Read without running anything: a candidate's diff, or a target's latest ranking.

        With no target, it gives the findings of the latest check. Use offset where a result says
        that there are more.
        """
        if target is None:
            root = self._calls.root_in(folder)
            findings, more = wording.page(self._checks[root].findings, offset)
            return results.Shown(findings=findings, more=more, folder=str(root))
        given = {"target": target, "candidate": candidate, "offset": offset}
        return await self._do(context, folder, results.Shown, "show", **given)

    async def apply(
        self,
        context: Context,
        target: Annotated[str, _EITHER],
        candidate: Annotated[str | None, Field(description="Default: the best one.")] = None,
        with_tests: Annotated[
            bool, Field(description="Also add the tests that show what it fixes to the suite.")
        ] = False,
        folder: Folder = "",
    ) -> results.Applied:
        """Write a judged candidate or patch into the source, if the whole suite passes with it."""
        given = {"target": target, "candidate": candidate, "with_tests": with_tests}
        return await self._do(context, folder, results.Applied, "apply", **given)

    async def _do(
        self, context: Context, folder: str, kind: type[T], operation: str, /, **given: object
    ) -> T:
        async def work(root: Path) -> T:
            return await self._children.operate(root, kind, operation, **given)

        return await self._calls.start(context, folder, kind, work, (operation, given))


def serve(root: Path, patience: float) -> None:
    child.end_with_us()
    version = metadata.version("pytest-aces")
    server = MCPServer("pytest-aces", instructions=_INSTRUCTIONS, version=version)
    tools = Tools(root.resolve(), patience)
    # To run the user's tests can do whatever those do, so it does not count as only reading.
    for tool in (
        tools.check,
        tools.hand_in,
        tools.compare,
        tools.brief,
        tools.submit,
        tools.answer,
    ):
        server.add_tool(tool, annotations=_annotations(writes=True))
    for reader in (tools.questions, tools.show, tools.wait):
        server.add_tool(reader, annotations=_annotations(writes=False))
    server.add_tool(tools.apply, annotations=_annotations(writes=True, replaces=True))
    server.run()
