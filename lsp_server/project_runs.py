"""Check the change, compare patches and apply one. These are about a project, not a function."""

from __future__ import annotations

import shlex
from pathlib import Path

from lsp_server.patches import standing
from lsp_server.runs import begin, failure, run_python, run_reported, warn
from lsp_server.server import Server
from pytest_aces.core.errors import AcesError, Refusal
from pytest_aces.core.result import Result
from pytest_aces.core.wording import count, some
from pytest_aces.reports.change import summary
from pytest_aces.reports.wording import failing_tests


def check(server: Server, path: Path) -> None:
    async def work() -> None:
        result = await _judge(server, root, "Checking the change", ["check"])
        new = [finding for finding in result.findings if finding.accepted is None]
        server.say(" ".join([*summary(result), f"It has {count(len(new), 'finding')}."]))

    _check_saved(server, root := server.files.root_of(path))
    begin(server, path, "the change", work)


def compare(server: Server, path: Path, typed: str) -> None:
    async def work() -> None:
        await _judge(server, root, "Comparing patches", ["compare", *names])
        if judged := server.files.results.comparisons.get(root):
            server.say(f"{standing(judged.result)}.")

    try:
        names = shlex.split(typed)
    except ValueError as error:
        raise AcesError(f"The names cannot be read: {error}.") from None
    if any(name.startswith("-") for name in names):
        raise AcesError("Name only patches here: branches, worktrees or diff files.")
    _check_saved(server, root := server.files.root_of(path))
    begin(server, path, "the patches", work)


def apply_patch(server: Server, path: Path, name: str, *, with_tests: bool) -> None:
    """Write a patch to disk as in a terminal, since it may add, delete and rename files."""

    async def work() -> None:
        words = ["pytest_aces", "apply", *(["--with-tests"] if with_tests else []), "--", ".", name]
        status, output = await run_python(server, root, f"Applying {name}", words)
        server.refresh_lenses()
        if status:
            raise AcesError(failure(output, status))
        remarks = (line for line in output if line.startswith(("Added ", "Left out ")))
        server.say(" ".join([output[-1], *remarks]))

    _check_saved(server, root := server.files.root_of(path))
    begin(server, path, name, work)


async def _judge(server: Server, root: Path, title: str, words: list[str]) -> Result:
    result = await run_reported(server, root, title, ["pytest_aces", *words])
    unfit = (c.problem for target in result.targets for c in target.candidates if c.problem)
    warn(server, [*result.problems, *unfit, *result.notes, *failing_tests(result)])
    return result


def _check_saved(server: Server, root: Path) -> None:
    if unsaved := [path.name for path in server.files.unsaved() if path.is_relative_to(root)]:
        raise Refusal(f"Save {some(unsaved)} first: commands run the code on disk.")
