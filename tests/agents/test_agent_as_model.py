"""``--model=command:CMD`` with real programs, and what generation makes of a real layout."""

import contextlib
import shlex
import sys
import time

import pytest

from pytest_aces.core.errors import AcesError
from pytest_aces.generation.backend import ModelOptions, Request
from pytest_aces.generation.command import CommandBackend

TARGET = "src/pkg/stats.py::median"
#: It words the error rightly only once it has seen the test fail.
AGENT = """
    import sys
    prompt = sys.stdin.read()
    message = "median of nothing" if "fails tests" in prompt else "empty"
    test = "def test_even():\\n    assert median([1, 2, 3, 4]) == 2.5"
    print(test if "Write pytest" in prompt else f'''
    def median(values):
        data = sorted(values)
        if len(data) == 0:
            raise ValueError('{message}')
        return (data[len(data) // 2] + data[~(len(data) // 2)]) / 2
    ''')
"""


def as_model(*words):
    return "command:" + shlex.join([sys.executable, *map(str, words)])


def ask(code, **options):
    with contextlib.closing(CommandBackend(ModelOptions(as_model("-c", code), **options))) as back:
        return back.complete(Request("a; $(b) é", 100))


def test_the_program_gets_the_prompt_in_an_empty_folder():
    code = "import os, sys; sys.stdout.buffer.write(sys.stdin.buffer.read()); print(os.listdir())"
    assert ask(code).text.strip() == "a; $(b) é[]"
    assert ask("pass").is_refused


def test_a_program_that_fails_or_hangs_is_ended_with_its_own_words():
    with pytest.raises(AcesError, match=r"status 1\. It said: Please log in"):
        ask("raise SystemExit('Please log in')")
    start = "import subprocess, time; print(subprocess.Popen(['sleep', '99']).pid, flush=True)"
    with pytest.raises(AcesError, match="request-timeout") as caught:
        ask(f"{start}; time.sleep(99)", request_timeout=2)
    status = f"/proc/{str(caught.value).split()[-1]}/cmdline"
    for _ in range(100):
        with contextlib.suppress(OSError), open(status) as file:
            if file.read():
                time.sleep(0.05)
                continue
        return
    pytest.fail("What it started is still running.")


def test_a_setting_cannot_choose_a_command(stats):
    stats.settings(f'model = "command:touch {stats.root / "ran"}"')
    run = stats.aces("generate", TARGET)
    assert (
        run.status == 2 and run.says("pass it with --model") and not (stats.root / "ran").exists()
    )


def test_a_prompt_holds_what_a_colleague_would_read_but_no_body(stats):
    output = stats.aces("generate", TARGET, "--dry-run", "--candidates=0", "--tests=1").output
    for wanted in (
        "the mean of the middle two",
        "# In describe, in src/pkg/stats.py",
        "median([3, 1, 2]) gives 2",
        "raise ValueError('median of nothing')",
        "Here is one of the project's own tests:\n```python\ndef test_odd():",
        "\nfrom pkg import median",
    ):
        assert wanted in output
    assert "sorted" not in output and "src.pkg" not in output


def test_leaders_that_fail_an_anchor_are_repaired_and_the_fix_is_the_smallest_edit(stats):
    noisy = "import warnings\n\ndef test_noisy():\n    warnings.warn('Noise')\n"
    stats.write({"../agent.py": AGENT, "tests/test_noisy.py": noisy, "tests/test_slow.py": "1 / 0"})
    before = (stats.root / "src/pkg/stats.py").read_text()
    model = f"--model={as_model(stats.root.with_name('agent.py'))}"
    words = TARGET, model, "--candidates=3", "--tests=1", "--", "--ignore=tests/test_slow.py"
    run = stats.aces("generate", *words)
    assert run.status == 0 and run.says("3 repaired") and "Noise" not in run.output
    assert run.says("median([1, 2, 3, 4]) gives 3 today, and gives 2.5 with smallest_01.")
    pool = stats.root / ".aces/src/pkg/stats/median"
    assert str(stats.root.parent) not in (pool / "candidates/gen_01.py").read_text()

    done = stats.write({"tests/test_slow.py": None}).aces("apply", TARGET, "--with-tests")
    fix = "(ordered[len(ordered) // 2] + ordered[~(len(ordered) // 2)]) / 2"
    after = (stats.root / "src/pkg/stats.py").read_text()
    assert after == before.replace("ordered[len(ordered) // 2]", fix)
    assert done.says("Moved test_even to tests/") and stats.pytest().says("4 passed")


def test_a_lone_current_leads_the_report_and_the_answer_becomes_a_test(project):
    test = "from sign import sign\n\ndef test_{0}():\n    assert sign({1}) == {2}\n".format
    project.write({"sign.py": "def sign(n):\n    return 1 if n >= 0 else -1\n"})
    project.write({"tests/test_sign.py": test("up", 5, 1) + test("down", -1, -1)})
    # Each is right about 0, and fails one of the user's tests.
    rival = "def sign(n):\n    return {} if n else 0\n".format
    project.pool("sign/sign", a=rival("1"), b=rival("abs(n) // abs(n)"), c=rival("-1"))
    run = project.judge()
    assert run.says("current stands alone: sign(0) gives 1 in it, but gives 0 in all 3 other")
    assert not run.says("No change") and run.says("Settle it: aces review")

    assert project.aces("review", "--expect=sign(0) == 0").says("That is now a test")
    project.pool("sign/sign", d=rival("n // abs(n)"))
    assert project.judge().target["best"] == "d"
    project.aces("apply", "sign.py::sign", "--with-tests")
    assert "assert sign(0) == 0" in (project.root / "tests/test_sign.py").read_text()
