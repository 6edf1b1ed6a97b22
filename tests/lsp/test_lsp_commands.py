"""Judge, generate and evolve: with real child processes, and a loopback model server."""

import os
import shutil
import signal
import sys
import threading
import venv
from pathlib import Path

import pytest
from lsp_editor import Editor, until
from lsprotocol import types
from pytest_lsp import client_capabilities

sys.path.append(str(Path(__file__).parents[1] / "generation"))
from loopback import LoopbackServer, refusal

pytest_plugins = ["lsp_fixtures"]
pytestmark = pytest.mark.asyncio(loop_scope="session")
needs_signals = pytest.mark.skipif(os.name == "nt", reason="needs signals")

YEARS = {
    "years.py": '''
        def is_leap(year):
            """Whether it is a leap year in the Gregorian calendar."""
            return year % 4 == 0
    ''',
    "tests/test_years.py": """
        from years import is_leap

        def test_leap():
            assert is_leap(2024)

        def test_century():
            assert not is_leap(1900)
    """,
}
FIX = "year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)"
SETTINGS = """\
workers = 1
audit = false
probe = false
concurrency = 1
candidates = 1
tests = 1
[tool.aces.evolve]
preset = "small"
generations = 2
candidates = 1
max-tests = 0
debug = 1000
max-differential = 0
"""


def model(call):
    """It finds the fix only when it is shown how a test fails."""
    if "def test_century" in call.prompt and "assert not True" in call.prompt:
        return f"```python\ndef is_leap(year):\n    return {FIX}\n```"
    if "pytest test" in call.prompt or "a test of" in call.prompt:
        return "```python\ndef test_millennium():\n    assert is_leap(2000)\n```"
    return "```python\ndef is_leap(year):\n    return not year % 4\n```"


@pytest.fixture
def years(project):
    return project.write(YEARS).settings(SETTINGS).root / "years.py"


def progress(editor):
    return [report for reports in editor.client.progress_reports.values() for report in reports]


def is_alive(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    # An orphan stays a zombie where the first process does not collect it, as in a container.
    status = Path(f"/proc/{pid}/status")
    return not (status.exists() and "zombie" in status.read_text())


async def test_judging_again_after_applying(editor, quickstart):
    source = editor.open(quickstart / "latency.py")
    await source.choose("def median", "Apply stdlib")
    await source.choose("def median", "Judge median")
    assert await editor.message() == "aces: Save latency.py first: commands run the code on disk."
    source.save()
    await source.choose("def median", "Judge median")
    assert (await editor.message()).endswith("current is in first place.")
    assert progress(editor)[0].title == "Judging median"
    assert progress(editor)[-1].kind == "end"
    await editor.diagnostics(source.path)


async def test_generating_for_a_function_without_a_pool(editor, years):
    with LoopbackServer(model) as server:
        editor.settings(model="scripted", baseUrl=server.url)
        source = editor.open(years)
        await source.choose("is_leap", "Generate")
        assert await editor.message() == "aces: gen_02 is the best candidate for is_leap."
    assert {call.body["model"] for call in server.calls} == {"scripted"}
    assert 100 in [getattr(report, "percentage", None) for report in progress(editor)]
    assert await source.lenses()


async def test_an_evolution_shows_progress_can_be_cancelled_and_offers_its_fix(editor, years):
    is_held, may_go_on = threading.Event(), threading.Event()

    def slow_to_fix(call):
        if FIX in (reply := model(call)):
            is_held.set()
            may_go_on.wait()
        return reply

    with LoopbackServer(slow_to_fix) as server:
        editor.settings(model="scripted", baseUrl=server.url)
        source = editor.open(years)
        await source.choose("is_leap", "Evolve")
        await until(is_held.is_set)
        await until(lambda: any("generation 1/2" in str(report) for report in progress(editor)))
        assert progress(editor)[0].cancellable
        assert progress(editor)[-1].percentage == 50

        (token,) = editor.client.progress_reports
        editor.client.window_work_done_progress_cancel(types.WorkDoneProgressCancelParams(token))
        assert await editor.message() == "aces: Stopped evolving is_leap."
        await until(lambda: progress(editor)[-1].kind == "end")
        assert not await source.fixes("is_leap")

        may_go_on.set()
        await source.choose("is_leap", "Evolve")
        assert "The evolved fix is evo" in await editor.message()
    assert any("Resuming after generation 1" in str(report) for report in progress(editor))
    title, action = next(iter((await source.actions("is_leap")).items()))
    assert title.endswith(", the best candidate and the evolved fix")
    await editor.perform(action)
    assert f"return {FIX}\n" in source.text


@pytest.mark.parametrize("action", ["Generate", "Evolve"])
async def test_a_server_that_refuses_or_hangs_is_explained(editor, project, years, action):
    source, is_over = editor.open(years), threading.Event()
    project.settings(f"request-timeout = 1\n{SETTINGS}")
    answers = {
        "over its quota": lambda call: refusal(429, "over its quota", "insufficient_quota"),
        "request-timeout": lambda call: is_over.wait() and "Too late.",
    }
    try:
        for cause, answer in answers.items():
            with LoopbackServer(answer) as server:
                editor.settings(model="scripted", baseUrl=server.url)
                await source.choose("is_leap", action)
                assert cause in await editor.message()
                assert "aces is running. Stop" not in await source.lenses()
    finally:
        is_over.set()


async def test_with_no_model_a_button_leads_to_the_setting(years):
    editor = await Editor.start(types.ClientCapabilities(experimental={"acesExtension": True}))
    try:
        editor.clicks = True
        await editor.open(years).choose("is_leap", "Generate")
        assert await until(lambda: editor.opened_settings) == ["aces.model"]
        assert editor.questions[0].message.startswith("aces: No model is set.")
        assert not (years.parent / ".aces").exists()
    finally:
        await editor.quit()


async def test_a_download_is_asked_for_first(editor, years):
    pytest.importorskip("huggingface_hub", reason="needs the local extra")
    editor.settings(model="local:nobody/not-downloaded")
    source = editor.open(years)
    await source.choose("is_leap", "Generate")
    (question,) = await until(lambda: editor.questions)
    assert "must first be downloaded" in question.message
    assert not await source.lenses() and not editor.client.progress_reports


@pytest.fixture
def stubborn(project):
    """A project whose test run ignores Ctrl-C and starts a process. Gives both their ids."""
    conftest = """
        import os, signal, subprocess, sys, time
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        other = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(300)"])
        with open("pids.tmp", "w") as file:
            print(os.getpid(), other.pid, file=file)
        os.rename("pids.tmp", "pids")
        time.sleep(300)
    """
    project.write({"conftest.py": conftest})

    async def pids():
        await until((project.root / "pids").exists)
        return [int(pid) for pid in (project.root / "pids").read_text().split()]

    return pids


@needs_signals
async def test_stopping_leaves_nothing_running(plain_editor, years, stubborn):
    source = plain_editor.open(years)
    await source.choose("is_leap", "Judge")
    assert await plain_editor.message() == "aces: Judging is_leap..."
    pids = await stubborn()
    assert list(await source.lenses()) == ["aces is running. Stop"]
    await plain_editor.execute("aces.evolve", source.uri, "is_leap")
    assert "A command is still running on is_leap" in await plain_editor.message()

    await source.choose("is_leap", "Stop")
    assert await plain_editor.message() == "aces: Stopped judging is_leap."
    await until(lambda: not any(map(is_alive, pids)))
    assert await source.lenses() == {}


@needs_signals
@pytest.mark.parametrize("how", ["shutdown", "signal", "end of input"])
async def test_a_command_ends_with_the_server(years, stubborn, how):
    editor = await Editor.start(client_capabilities("neovim"))
    await editor.open(years).choose("is_leap", "Judge")
    pids = await stubborn()
    process = editor.client._server
    if how == "shutdown":
        await editor.client.shutdown_session()
    elif how == "signal":
        process.send_signal(signal.SIGTERM)
    else:
        process.stdin.close()
    await process.wait()
    await editor.client.stop()
    await until(lambda: not any(map(is_alive, pids)))


async def test_the_projects_own_interpreter_is_used(editor, years):
    venv.create(years.parent / ".venv", symlinks=os.name != "nt")
    await editor.open(years).choose("is_leap", "Judge")
    message = await editor.message()
    assert message.startswith(f"aces: {years.parent / '.venv'}")
    assert "does not have pytest-aces" in message
    assert "aces.python" in message


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"python": "no/such/python"}, "no/such/python cannot be started"),
        ({"pyhton": "x"}, "There is no editor setting aces.pyhton. Did you mean python?"),
        ({"model": 3}, "The setting aces.model must be a string, not 3."),
        ({"model": "unheard-of"}, "these are the settings aces.model and aces.baseUrl."),
    ],
)
async def test_a_mistake_in_the_settings_is_explained(editor, years, settings, message):
    editor.settings(**{"model": "some", **settings})
    await editor.open(years).choose("is_leap", "Evolve")
    assert message in (await editor.message()).replace(os.sep, "/")


async def test_a_suite_that_cannot_start_is_explained(editor, years):
    years.with_name("conftest.py").write_text("import not_installed\n")
    await editor.open(years).choose("is_leap", "Judge")
    message = await editor.message()
    assert "Nothing was judged" in message
    assert "No module named 'not_installed'" in message


async def test_a_file_in_no_project_belongs_to_its_workspace_folder(years):
    root = years.parent
    for name in ("pytest.ini", "pyproject.toml"):
        (root / name).unlink()
    shutil.move(years, root / "tests")
    editor = await Editor.start(types.ClientCapabilities(), [root])
    try:
        await editor.open(root / "tests/years.py").choose("is_leap", "Judge")
        await editor.message()
        assert (await editor.message()).startswith("aces: is_leap: There is nothing")
        assert (root / ".aces").is_dir()
    finally:
        await editor.quit()
