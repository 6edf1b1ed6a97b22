"""``aces evolve`` as a user runs it: real processes, the real client, and a scripted server."""

import os
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

pytest.importorskip("openai")
sys.path.append(str(Path(__file__).parents[1] / "generation"))
from loopback import LoopbackServer

EXAMPLE = Path(__file__).parents[2] / "examples" / "evolve"
TARGET = "years.py::is_leap"
POOL = ".aces/years/is_leap"
RIGHT = "year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)"


def function(expression):
    return f"```python\ndef is_leap(year):\n    return {expression}\n```"


def assertions(*checks):
    tests = (f"def test_{n}():\n    assert {check}\n" for n, check in enumerate(checks))
    return "```python\n{}```".format("\n".join(tests))


def model(fix=RIGHT):
    """Its samples and its first test share the bug. Only pytest's account of it gets the fix."""

    def answer(call):
        if "def test_century" in call.prompt and "assert not True" in call.prompt:
            return function(fix)
        if "pytest test" in call.prompt or "a test of" in call.prompt:
            return assertions("is_leap(2100)", "is_leap(2000)")
        return function("not year % 4")

    return answer


@pytest.fixture
def years(project):
    shutil.copytree(EXAMPLE, project.root, dirs_exist_ok=True)
    project.env = {k: v for k, v in project.env.items() if not k.startswith("OPENAI_")}
    project.env["no_proxy"] = "127.0.0.1"
    return project.settings(
        "workers = 1\naudit = false\n[tool.aces.evolve]\npreset = 'small'\n"
        "generations = 3\ncandidates = 2\ntests = 2\ndebug = 1000\nmax-differential = 0"
    )


def flags(server):
    return ["evolve", TARGET, "--model=scripted", f"--base-url={server.url}", "--concurrency=1"]


def evolve(project, answer, *more):
    with LoopbackServer(answer) as server:
        return project.aces(*flags(server), *more), server.calls


def test_the_example_is_evolved_to_a_fix_and_applied(years):
    own = [years.root / "years.py", years.root / "tests" / "test_years.py"]
    before = [path.read_bytes() for path in own]
    run, calls = evolve(years, model(), "--", "--aces-html=aces.html")
    assert run.status == 0
    assert "<title>project: evo1_01 is the best" in (years.root / "aces.html").read_text("utf-8")
    assert evolve(years, model(), "--", "--aces-fail-on=gap")[0].says("takes no --aces-fail-on")
    assert [path.read_bytes() for path in own] == before
    progress = [line for line in run.output.splitlines() if line.startswith("generation ")]
    assert [line.partition(":")[0] for line in progress] == [f"generation {n}/3" for n in "123"]
    # The code on disk is mended first, and tests are asked for once there is a fix.
    assert "anchors 2/2, 2 candidates, 0 tests" in progress[0]
    assert "best evo1_01" in progress[2]
    assert "anchors 2/2" in progress[2]
    assert progress[2].endswith(f" {100 * len(calls):,} tokens")
    assert run.says("Stopped, since nothing was left to learn.")
    assert run.says(f"- return year % 4 == 0 + return {RIGHT}")
    assert "# Operator: debug" in (years.root / POOL / "candidates" / "evo1_01.py").read_text()

    assert years.judge().target["best"] == "evo1_01"
    assert years.aces("show").says("evo1_01 debug of")
    assert years.aces("apply", TARGET).says("Applied evo1_01")
    assert years.pytest().status == 0


@pytest.mark.skipif(os.name == "nt", reason="needs signals")
def test_a_killed_run_resumes_without_paying_twice(years):
    answer, answered = model(fix="year % 4 == 0 and year != 1900"), []

    def die(server, number, is_time):
        def kill_or_answer(call):
            if is_time():
                child.send_signal(number)
                is_dead.wait()
            else:
                answered.append(call.prompt)
            return answer(call)

        server.answer, is_dead = kill_or_answer, threading.Event()
        command = [sys.executable, "-m", "pytest_aces", *flags(server)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        with subprocess.Popen(command, cwd=years.root, env=years.env, **pipes) as child:
            output, _ = child.communicate()
        is_dead.set()
        assert "Traceback" not in output
        return child.returncode, output

    with (years.root / "pyproject.toml").open("a") as settings:
        settings.write("candidate-offspring = 1\n")
    with LoopbackServer(answer) as server:
        assert die(server, signal.SIGTERM, lambda: len(answered) == 1)[0] == 143
        # Between the two requests of the last generation.
        assert die(server, signal.SIGKILL, lambda: len(answered) == 3)[0] == -9
        assert not (years.root / POOL).exists()
        status, output = die(server, signal.SIGKILL, lambda: False)
    assert status == 0
    assert "Resuming after generation 2." in output
    # A fix, then tests, then two more candidates.
    assert len(answered) == 4
    assert "400 tokens\nStopped" in output
    assert "evo1_01 special-cases a test's input, is_leap(1900)." in output


def test_a_budget_that_runs_out_leaves_its_survivors(years):
    run, calls = evolve(years, model(fix="not year % 4"), "--max-tokens=700")
    assert (run.status, len(calls)) == (1, 2)
    assert run.says("Stopped, since the token budget ran out.")
    assert run.says("No fix was found: current still fails tests/test_years.py::test_century")
    assert (years.root / POOL / "candidates" / "evo1_01.py").exists()


def test_a_model_that_only_talks_is_an_error(years):
    years.write({"years.py": 'def is_leap(year):\n    """Whether it is a leap year."""\n'})
    run, _ = evolve(years, lambda call: "I would rather not.")
    assert run.status == 2
    assert run.says("No reply held a usable candidate")
    # The next run has another number, and so does not get the same saved replies.
    assert '"number": 1' in (years.root / POOL / "evolution.json").read_text()
