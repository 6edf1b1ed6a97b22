"""``aces generate`` as a user runs it, against a loopback server."""

import json
import os
import re
import signal
import subprocess
import sys
import threading
import types

import pytest
from loopback import completion, refusal

from pytest_aces import cli
from pytest_aces.core.storage.results import load_result
from pytest_aces.core.target import Target
from pytest_aces.generation.backend import Reply
from pytest_aces.pool.hooks import installed_plugins

CANDIDATE = "```python\ndef clamp(x, lo, hi):\n    return max(lo, min(x, hi))  # CANDIDATE\n```"
TESTS = "def test_ends():\n    assert clamp(-1) == 0\n    assert clamp(10) == 9"
SMALL = ("--model=tiny", "--candidates=2", "--tests=1", "--no-judge")


def model(call):
    return TESTS if "pytest" in call.prompt else CANDIDATE


@pytest.fixture
def generate(project, capfd):
    def run(*words):
        status = cli.main(["generate", *words])
        return types.SimpleNamespace(status=status, **capfd.readouterr()._asdict())

    return run


@pytest.fixture
def server(serve, monkeypatch):
    server = serve(model)
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    return server


def pool_files(project):
    files = (project / ".aces/limits/clamp").glob("*/*.py")
    return {path.name: path.read_text() for path in sorted(files)}


def configure(project, **settings):
    lines = [f"{name.replace('_', '-')} = {json.dumps(value)}" for name, value in settings.items()]
    with (project / "pyproject.toml").open("a") as file:
        file.write("\n".join(["[tool.aces]", *lines]))


def test_it_fills_the_pool_and_finds_the_bug(generate, server, project):
    run = generate("limits.py::clamp", "--model=tiny", "--candidates=4", "--tests=1")
    assert run.status == 0
    assert "  4 candidates from 4 replies\n  2 tests from 1 reply\nUsed 500 tokens.\n" in run.out
    assert "5/5 replies, 500 tokens" in run.err
    files = pool_files(project)
    assert len(files) == 5
    assert all(text.startswith("# Written by tiny for aces generate.\n") for text in files.values())
    assert not any("the bug" in call.prompt or "CANDIDATE" in call.prompt for call in server.calls)
    result = load_result(project, Target("limits.py", "clamp"))
    assert [outcome.value for outcome in result.matrix["current"]] == ["failed", "passed"]
    assert [outcome.value for outcome in result.matrix["gen_01"]] == ["passed", "passed"]


def test_a_second_run_adds_and_overwrites_nothing(generate, server, project):
    generate("limits.py::clamp", *SMALL)
    (project / ".aces/limits/clamp/candidates/gen_01.py").write_text("# mine\n")
    before = pool_files(project)
    assert "0 tests from 1 reply; left out: 2 repeated" in generate("limits.py::clamp", *SMALL).out
    after = pool_files(project)
    assert before.items() <= after.items()
    assert after.keys() - before.keys() == {"gen_03.py", "gen_04.py"}
    assert len({call.prompt for call in server.calls}) == 6


def test_a_failed_run_resumes_and_leaves_deleted_files_deleted(generate, serve, project):
    server = serve(model, model, refusal(429, "No credit.", "insufficient_quota"), model)
    words = ("limits.py::clamp", *SMALL, f"--base-url={server.url}", "--concurrency=1")
    run = generate(*words)
    assert run.status == 2
    assert run.err.splitlines()[-1].endswith("is exhausted. It said: No credit.")
    assert list(pool_files(project)) == ["gen_01.py", "test_gen_01.py"]
    (project / ".aces/limits/clamp/tests/test_gen_01.py").unlink()
    assert "Used 100 tokens, and 200 in the run that this one resumed" in generate(*words).out
    assert list(pool_files(project)) == ["gen_01.py", "gen_02.py"]
    assert len(server.calls) == 4


def test_the_budget_stops_a_run_that_the_next_one_finishes(generate, server, project):
    run = generate("limits.py::clamp", *SMALL, "--max-tokens=480")
    assert (run.status, len(server.calls)) == (0, 1)
    assert "The budget ran out" in run.out
    generate("limits.py::clamp", *SMALL)
    assert len(server.calls) == len(pool_files(project)) == 3


@pytest.mark.skipif(os.name == "nt", reason="needs SIGINT")
def test_ctrl_c_keeps_the_reply_that_was_under_way(generate, server, project):
    asked, release = threading.Event(), threading.Event()
    server.answer = lambda call: (asked.set(), release.wait(60), model(call))[-1]
    words = ("limits.py::clamp", *SMALL, "--concurrency=1")
    with subprocess.Popen(
        [sys.executable, "-m", "pytest_aces", "generate", *words],
        stderr=subprocess.PIPE,
        text=True,
        # A shell starts background jobs with the signal ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert asked.wait(60)
        process.send_signal(signal.SIGINT)
        assert any("Ctrl-C again" in line for line in process.stderr)
        release.set()
        assert process.stderr.read() == "aces: interrupted\n"
    assert (process.returncode, list(pool_files(project))) == (130, ["gen_01.py"])
    generate(*words)
    assert len(server.calls) == len(pool_files(project)) == 3


def test_a_dry_run_prints_the_prompts_and_touches_nothing(generate, server, project):
    words = ("limits.py::clamp", *SMALL, "--spec=Never below lo.", "--show-body")
    printed = generate(*words, "--dry-run").out
    assert not server.calls
    assert not (project / ".aces").exists()
    generate(*words)
    assert all(call.prompt in printed and "Never below" in call.prompt for call in server.calls)
    assert sum("the bug" in call.prompt for call in server.calls) == 2


def test_a_key_alone_leaves_the_embedded_model_the_default(generate, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-only-for-this-test")
    assert "requests to local:" in generate("limits.py::clamp", "--dry-run").out


def test_the_key_goes_only_where_the_user_points_and_into_no_file(
    generate, serve, project, monkeypatch
):
    key = "sk-only-for-this-test"
    monkeypatch.setenv("OPENAI_API_KEY", key)
    server = serve(lambda call: CANDIDATE.replace("CANDIDATE", str(call.headers)))
    configure(project, model="tiny", base_url=server.url, candidates=1, tests=0)
    runs = [
        generate("limits.py::clamp", "--no-judge", *more)
        for more in ([], [f"--base-url={server.url}"])
    ]
    assert [key in str(call.headers) for call in server.calls] == [False, True]
    written = [path.read_text("latin-1") for path in project.rglob("*") if path.is_file()]
    assert key not in str([runs, written])


def test_a_server_that_ignores_n_and_temperature_is_still_asked_for_variety(generate, server):
    assert "8 candidates" in generate("limits.py::clamp", "--model=tiny", "--no-judge").out
    assert len({call.prompt for call in server.calls}) == len(server.calls) == 8 + 4


@pytest.mark.parametrize("opening", ["<think>", ""])
def test_reasoning_in_the_content_stays_out_of_the_pool(generate, server, project, opening):
    server.answer = lambda call: f"{opening}\nassert clamp(1) == 77\n</think>\n{model(call)}"
    assert "2 tests from 1 reply" in generate("limits.py::clamp", *SMALL).out
    assert "77" not in str(pool_files(project))


def test_replies_without_code_are_reported(generate, server):
    server.answer = lambda call: completion("", finish="length")
    run = generate("limits.py::clamp", *SMALL)
    assert run.status == 2
    assert "0 candidates from 2 replies; left out: 2 cut off" in run.out
    assert "--reply-tokens" in run.out


def test_text_from_a_server_stays_text(generate, server, project):
    generate("limits.py::clamp", *SMALL, "--model=x\nimport os # coding: hex")
    assert pool_files(project)["gen_01.py"].startswith("# Written by x import os # coding : hex")
    server.answer = lambda call: refusal(400, "\x1b[2J")
    assert "\x1b" not in generate("limits.py::clamp", *SMALL).err


def test_a_plugin_can_be_the_back_end(generate, project):
    class Plugin:
        closed = False

        def pytest_aces_backend(self, options):
            return self if options.model == "mine:1" else None

        def complete(self, request):
            return Reply(CANDIDATE)

        def close(self):
            self.closed = True

    plugin = Plugin()
    installed_plugins().register(plugin)
    try:
        generate("limits.py::clamp", *SMALL, "--model=mine:1", "--tests=0")
    finally:
        installed_plugins().unregister(plugin)
    assert plugin.closed
    assert len(pool_files(project)) == 2


@pytest.mark.parametrize(
    ("package", "module", "name", "extra"),
    [("openai", "server", "gpt-4o", "llm"), ("torch", "embedded", "local:any", "local")],
)
def test_a_missing_extra(generate, monkeypatch, package, module, name, extra):
    monkeypatch.setitem(sys.modules, package, None)
    monkeypatch.delitem(sys.modules, f"pytest_aces.generation.{module}", raising=False)
    assert (
        f"needs the {extra} extra. Install it with: "
        in generate("limits.py::clamp", f"--model={name}").err
    )


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "Name a target"),
        ("limits", "neither a target"),
        ("limits.py::clam", "Did you mean clamp?"),
        ("gone.py", "gone.py cannot be read"),
        ("bare.py::f", "too little to go on"),
        ("bare.py", "gives enough to go on"),
        ("limits.py --candidates=-1", "candidates must be 0 or more"),
        ("limits.py --candidates=0 --tests=0", "nothing to ask for"),
        ("limits.py --candidates=99999999", "at most"),
        ("limits.py --max-tokens=0", "max-tokens must be a number above 0"),
        ("limits.py --max-tokens=50", "too little for one request"),
        ("limits.py --model=", "Which model"),
        ("limits.py --model=local:x --base-url=http://127.0.0.1:1", "for a model on a server"),
    ],
)
def test_bad_input_gets_one_line_and_costs_nothing(generate, server, project, words, message):
    (project / "bare.py").write_text("def f(): pass\n")
    run = generate("--model=tiny", *words.split())
    # A slow machine puts lines of progress before it.
    *progress, line = run.err.splitlines()
    assert (run.status, server.calls) == (2, [])
    assert message in line and all(re.match("aces: (finding|running) the ", x) for x in progress)


def asked_about(run):
    return list(dict.fromkeys(x[4:].split(",")[0] for x in run.out.splitlines() if x[:4] == "--- "))


def test_a_whole_file_and_several_targets(generate, project):
    (project / "more.py").write_text("def bare(): pass\nclass A:\n    def f(self):\n        'Doc.'")
    run = generate("limits.py::clamp", "more.py", "limits.py", "--dry-run")
    assert asked_about(run) == ["limits.py::clamp", "more.py::A.f"]
    assert "Skipped: more.py::bare has no docstring" in run.out


def test_the_functions_that_changed(generate, project, monkeypatch):
    def git(*words):
        identity = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
        subprocess.run(["git", *identity, *words], cwd=project, check=True, capture_output=True)

    def function(name, result=1):
        return f"def {name}():\n    'Doc.'\n    return {result}\n"

    inner = project / "inner"
    inner.mkdir()
    monkeypatch.chdir(inner)
    (inner / "pytest.ini").touch()
    (inner / "é a.py").write_text(function("same") + function("edited"))
    (inner / "old.py").write_text(function("moved", 123456))
    (inner / "gone.py").write_text("import os")
    git("init")
    git("add", ".")
    git("commit", "--no-gpg-sign", "-m", "Start")
    assert "No function" in generate("--changed=HEAD").out

    git("mv", "inner/old.py", "inner/moved.py")
    (inner / "gone.py").unlink()
    (inner / "é a.py").write_text(function("same", "(1)  # so") + function("edited", 2))
    (inner / "new.py").write_text(function("added"))
    (inner / "test_new.py").write_text(function("test_added"))
    (project / "limits.py").write_text(function("outside"))
    assert asked_about(generate("--changed=HEAD", "--dry-run")) == [
        "new.py::added",
        "é a.py::edited",
    ]
    assert "git has no ref 'nope'" in generate("--changed=nope").err


def test_a_filtered_request_is_asked_again_and_flags_add_fields(generate, serve, project):
    server = serve(completion(None, finish="content_filter"), model)
    more = "--concurrency=1", "--reasoning-effort=low", "--request-field=top_p=0.5"
    words = "limits.py::clamp", f"--base-url={server.url}", *SMALL, *more
    assert "goes on with the other 1" in generate(*words).out
    assert generate(*words).status == 0 and len(server.calls) == 4
    assert len(pool_files(project)) == 3
    assert (server.calls[0].body["top_p"], server.calls[0].body["reasoning_effort"]) == (0.5, "low")
