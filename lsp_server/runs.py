"""Judge, generate and evolve, each in a child process under the project's interpreter."""

from __future__ import annotations

import asyncio
import contextlib
import re
import tempfile
import uuid
from collections import deque
from collections.abc import AsyncIterator, Callable, Coroutine
from pathlib import Path

from lsprotocol import types

from lsp_server import commands, staleness
from lsp_server.server import RunningCommand, Server
from lsp_server.settings import SECTION, EditorSettings
from lsp_server.text import label, summary
from pytest_aces.core.errors import AcesError, Refusal
from pytest_aces.core.installation import installing_us
from pytest_aces.core.records import load
from pytest_aces.core.result import Result
from pytest_aces.core.source.python_file import check_syntax
from pytest_aces.core.storage.documents import reading
from pytest_aces.core.target import Target
from pytest_aces.core.wording import printable, shortened
from pytest_aces.operations import child
from pytest_aces.reports.wording import failing_tests

_ACTIVITIES = {
    commands.JUDGE: "Judging",
    commands.GENERATE: "Generating for",
    commands.EVOLVE: "Evolving",
}
#: How each command counts its steps.
_STEPS = {
    commands.GENERATE: re.compile(r"(\d+)/(\d+) replies"),
    commands.EVOLVE: re.compile(r"generation (\d+)/(\d+)"),
}
_MOST_WARNINGS = 3
_PLAIN_OUTPUT = ("--aces-quiet", "--color=no")
_MODEL_HINT = " In the editor, these are the settings aces.model and aces.baseUrl."


def start(server: Server, name: str, path: Path, qualname: str) -> None:
    root = server.files.root_of(path)
    target = Target.parse(f"{path}::{qualname}", root)
    shown, saved = server.files.document(path), server.files.saved(path)
    if server.files.is_unsaved(path) and (
        not saved.parses or shown.digest(qualname) != saved.digest(qualname)
    ):
        raise Refusal(f"Save {path.name} first: commands run the code on disk.")
    check_syntax(saved.text, target.path)
    begin(server, name, path, qualname, lambda: _run(server, name, root, target))


def begin(
    server: Server,
    name: str,
    path: Path,
    subject: str,
    work: Callable[[], Coroutine[None, None, None]],
) -> None:
    """Start a command and return at once, since some editors give up after a few seconds."""
    if is_running(server, name, root := server.files.root_of(path), subject):
        return

    def finished(task: asyncio.Task[None]) -> None:
        del server.runs[root]
        server.refresh_lenses()

    task = server.spawn(work())
    task.add_done_callback(finished)
    server.runs[root] = RunningCommand(name, path, subject, task)
    server.refresh_lenses()


def is_running(server: Server, name: str, root: Path, subject: str) -> bool:
    """Tell whether this very command runs, as after a double click. Refuses if another does."""
    if (run := server.runs.get(root)) and (run.name, run.subject) != (name, subject):
        raise Refusal(f"A command is still running on {run.subject}. Wait for it, or stop it.")
    return run is not None


def warn(server: Server, warnings: list[str]) -> None:
    if found := list(dict.fromkeys(warnings)):
        more = f" The server's log has {len(found) - _MOST_WARNINGS} more."
        message = " ".join(found[:_MOST_WARNINGS]) + (more if len(found) > _MOST_WARNINGS else "")
        server.say(message, types.MessageType.Warning)


def stop(server: Server, path: Path) -> None:
    if run := server.runs.get(server.files.root_of(path)):
        run.task.cancel()
    else:
        server.say("No command is running.")


async def run_python(
    server: Server, root: Path, title: str, words: list[str], steps: re.Pattern[str] | None = None
) -> tuple[int, list[str]]:
    """Run a module under the project's interpreter. Return its status and its last lines."""
    python = (await settings_of(server, root)).interpreter(root)
    output: deque[str] = deque(maxlen=50)
    async with _progress(server, title, steps) as report:

        def on_line(line: str) -> None:
            if stage := child.stage_in(line):
                return report(stage)
            output.append(line)
            server.window_log_message(
                types.LogMessageParams(types.MessageType.Log, printable(line))
            )

        try:
            await _check_interpreter(python, root)
            status = await child.run([python, "-m", *words], root, on_line)
        except asyncio.CancelledError:
            server.say(f"Stopped {title[0].lower()}{title[1:]}.")
            raise
    server.reload()
    return status, list(output)


async def run_reported(server: Server, root: Path, title: str, words: list[str]) -> Result:
    """Run a command that takes pytest's flags, and return its report."""
    with tempfile.TemporaryDirectory(prefix="aces-") as folder:
        report = Path(folder, "report.json")
        words = [*words, *_PLAIN_OUTPUT, f"--aces-json={report}"]
        status, output = await run_python(server, root, title, words)
        if not report.exists():
            raise AcesError(failure(output, status))
        with reading(report, 1) as content:
            return load(Result, content)


async def _run(server: Server, name: str, root: Path, target: Target) -> None:
    server.reload()
    before = server.files.results.find(root / target.path, target.qualname)
    title, status, failing = f"{_ACTIVITIES[name]} {target.qualname}", 0, []
    if name == commands.JUDGE:
        words = ["pytest", "-q", "--aces", f"--aces-target={target}"]
        result = await run_reported(server, root, title, words)
        failing, why_not = failing_tests(result), " ".join([*result.problems, *result.notes])
    else:
        flags = (await settings_of(server, root)).model_flags()
        words = ["pytest_aces", name.removeprefix("aces."), *flags, f"./{target.id}"]
        status, output = await run_python(server, root, title, words, _STEPS.get(name))
        why_not = failure(output, status)

    judged = server.files.results.find(root / target.path, target.qualname)
    if not judged or judged is before:
        raise AcesError(why_not or "Nothing was judged. The server's log has the output.")
    message = summary(judged) if judged.better else f"{target.qualname}: {summary(judged)}"
    if name == commands.EVOLVE and status:
        message += " No fix was found that passes every anchor."
    elif name == commands.EVOLVE and judged.evolved:
        message += f" The evolved fix is {judged.evolved.name}."
    if why := staleness.reason(server.files, judged):
        message += f" It is stale: {why}."
    server.say(message)
    warn(server, [*judged.warnings, *failing])


async def settings_of(server: Server, root: Path) -> EditorSettings:
    if not server.client.has_settings:
        return EditorSettings()
    item = types.ConfigurationItem(root.as_uri(), SECTION)
    (section,) = await server.workspace_configuration_async(types.ConfigurationParams([item]))
    return EditorSettings.parse(section)


async def _check_interpreter(python: str, root: Path) -> None:
    choose = f"name another interpreter in the editor's setting {SECTION}.python"
    try:
        status = await child.run([python, "-c", "import pytest_aces"], root, lambda line: None)
    except (OSError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise AcesError(f"{python} cannot be started: {reason}. Mend it, or {choose}.") from None
    if status:
        install = installing_us(python)
        raise AcesError(f"{python} does not have pytest-aces. Run {install}, or {choose}.")


def failure(output: list[str], status: int) -> str:
    if explained := child.explanation(output):
        return explained + (_MODEL_HINT if re.search(r"--(model|base-url)", explained) else "")
    last = shortened(" ".join(output[-3:]), 300)
    return f"Nothing was judged (exit status {status}). The server's log has the output: {last}"


@contextlib.asynccontextmanager
async def _progress(
    server: Server, title: str, steps: re.Pattern[str] | None
) -> AsyncIterator[Callable[[str], None]]:
    """Show progress, and give a function that reports a stage. Its button cancels this task."""
    if not server.client.shows_progress:
        server.say(f"{title}...")
        yield lambda line: None
        return
    progress, token, task = server.work_done_progress, uuid.uuid4().hex, asyncio.current_task()
    assert task
    await progress.create_async(token)
    percentage = 0 if steps else None
    first = types.WorkDoneProgressBegin(label(title), cancellable=True, percentage=percentage)
    first.message = "starting"
    progress.begin(token, first)
    progress.tokens[token].add_done_callback(lambda cancelled: task.cancel())

    def report(line: str) -> None:
        nonlocal percentage
        if step := steps and steps.search(line):
            percentage = min(100, 100 * int(step[1]) // max(int(step[2]), 1))
        message = label(shortened(re.sub(r"\[[#.]+\] ", "", line), 100))
        progress.report(token, types.WorkDoneProgressReport(message=message, percentage=percentage))

    try:
        yield report
    finally:
        progress.end(token, types.WorkDoneProgressEnd())
        progress.tokens.pop(token, None)
