"""Check the change, compare patches and apply one. These are about a project, not a function."""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from lsprotocol import types

from lsp_server import commands
from lsp_server.placement import outdated_run
from lsp_server.runs import begin, failure, run_python, run_reported, warn
from lsp_server.server import Server
from lsp_server.showing import as_in_a_terminal, show_lines
from pytest_aces.core.advice import advice_on
from pytest_aces.core.errors import AcesError, Refusal
from pytest_aces.core.result import Result
from pytest_aces.core.wording import printable, some
from pytest_aces.reports import terminal
from pytest_aces.reports.answer import headline
from pytest_aces.reports.wording import failing_tests

#: A project may come with saved findings, which must not be able to pass pytest any other flag.
_CHOOSING = re.compile(r"--aces-(since|generated|mutate|target)=")


def check(server: Server, path: Path, flags: Sequence[str] = (), *, is_audit: bool = False) -> None:
    async def work() -> None:
        title = "Auditing the tests" if is_audit else "Checking the change"
        words = ["pytest", "-q", "--aces"] if is_audit else ["pytest_aces", "check"]
        result = await run_reported(server, root, title, [*words, *flags])
        server.spawn(tell(result))

    async def tell(result: Result) -> None:
        if await _announce(server, result, "Show the report"):
            await show_lines(server, root, "findings.txt", _report(result))

    _check_saved(server, root := server.files.root_of(path))
    begin(server, commands.CHECK, path, "the tests" if is_audit else "the change", work)


def repeat(server: Server, path: Path) -> None:
    """Repeat the check or the audit that this file has outdated, on the same terms."""
    if not (checked := outdated_run(server.files, path)):
        return check(server, path)
    flags = list(filter(_CHOOSING.match, checked.run.flags))
    flags += (f"--aces-fail-on={kind}" for kind in checked.run.failing_kinds)
    check(server, path, flags, is_audit=not checked.run.base)


def compare(server: Server, path: Path, typed: str) -> None:
    async def work() -> None:
        words = ["pytest_aces", "compare", *names]
        server.spawn(tell(await run_reported(server, root, "Comparing patches", words)))

    async def tell(result: Result) -> None:
        take = next((advice_on(target).take for target in result.targets), None)
        server.spawn(show_lines(server, root, "ranking.txt", _report(result)))
        if await _announce(server, result, take and f"Apply {take}") and take:
            apply_patch(server, path, take, with_tests=False)

    try:
        names = shlex.split(typed)
    except ValueError as error:
        raise AcesError(f"The names cannot be read: {error}.") from None
    if any(name.startswith("-") for name in names):
        raise AcesError("Name only patches here: branches, worktrees or diff files.")
    _check_saved(server, root := server.files.root_of(path))
    begin(server, commands.COMPARE, path, typed, work)


async def show_ranking(server: Server, path: Path) -> None:
    if not (judged := server.files.results.comparisons.get(root := server.files.root_of(path))):
        raise AcesError("No patches have been compared here. Run: aces compare A B")
    await show_lines(server, root, "ranking.txt", _report(Result([judged.result])))


def apply_patch(server: Server, path: Path, name: str, *, with_tests: bool) -> None:
    """Write a patch to disk as in a terminal, since it may add, delete and rename files."""

    async def work() -> None:
        words = ["pytest_aces", "apply", *(["--with-tests"] if with_tests else []), "--", ".", name]
        status, output = await run_python(server, root, f"Applying {name}", words)
        if status:
            raise AcesError(failure(output, status))
        remarks = (line for line in output if line.startswith(("Added ", "Left out ")))
        server.say(" ".join([output[-1], *remarks]))

    _check_saved(server, root := server.files.root_of(path))
    begin(server, commands.APPLY_PATCH, path, name, work)


async def _announce(server: Server, result: Result, button: str | None) -> bool:
    """Say the result, and then what went wrong. Tell whether the user pressed the button."""
    kind = types.MessageType.Warning if result.status else types.MessageType.Info
    unfit = (c.problem for target in result.targets for c in target.candidates if c.problem)
    troubles = [*result.problems, *failing_tests(result), *unfit]
    # In other editors, a message with a button blocks the keyboard.
    if not (button and server.client.is_our_extension):
        server.say(headline(result), kind)
        warn(server, [*troubles, *result.notes])
        return False
    return bool(await server.ask(" ".join([headline(result), *troubles[:1]]), [button], kind))


def _report(result: Result) -> list[str]:
    lines = as_in_a_terminal(
        lambda screen, root: terminal.show_result(
            screen, result, root, verbose=False, is_agent=False
        )
    )
    return [*map(printable, [headline(result), *failing_tests(result)]), "", *lines]


def _check_saved(server: Server, root: Path) -> None:
    if unsaved := [path.name for path in server.files.unsaved() if path.is_relative_to(root)]:
        raise Refusal(f"Save {some(unsaved)} first: commands run the code on disk.")
