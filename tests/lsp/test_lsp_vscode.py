"""One session in VS Code, since starting it costs more than any step."""

import json
import sys
import threading
from pathlib import Path

import pytest
from lsp_fixtures import EXAMPLES
from lsp_workbench import IS_INSTALLED, PATIENCE, WIDTH, workbench

sys.path.append(str(Path(__file__).parents[1] / "generation"))
from loopback import LoopbackServer


def files_of(*folders):
    paths = ((f, path) for f in folders for path in (EXAMPLES / f).rglob("*.py"))
    return {path.relative_to(EXAMPLES / f).as_posix(): path.read_bytes() for f, path in paths}


@pytest.mark.skipif(
    not IS_INSTALLED, reason="needs chromium, code-server, and npm install in editors/vscode"
)
def test_a_session_in_vs_code(project, tmp_path):
    project.settings("candidates = 1\ntests = 1").commit(
        "main", files_of("branch/main", "attempts/main")
    )
    for name in ("agent-a", "agent-b", "agent-c"):
        project.attempt(name, files_of(f"attempts/{name}"))
    project.commit("fees", files_of("branch/agent"))
    is_asked, may_answer = threading.Event(), threading.Event()

    def answer(call):
        is_asked.set()
        return may_answer.wait() and "I would rather not."

    with LoopbackServer(answer) as model:
        settings = {"aces.model": "scripted", "aces.baseUrl": model.url}
        try:
            with workbench(tmp_path / "home", project.root, settings) as code:
                check_a_branch(code, project)
                leave_the_branch(code, project)
                compare_the_attempts(code, project)
                ask_a_bad_model(code, is_asked, may_answer)
                judge_a_syntax_error(code)
        finally:
            may_answer.set()


def check_a_branch(code, project):
    code.open("library.py")
    code.command("Check the Change on This Branch")
    toast = code.toast("aces: The check fails: 1 weakened, 1 vacuous", "warning")
    code.has(code.lenses)
    toast.get_by_text("Show the report").click()
    code.has(code.text, "weakened:.tests/test_library.py")
    code.command("Focus on Problems View")
    code.look("report")

    code.open("test_library.py")
    code.go_to("is_child(8)")
    code.page.keyboard.press("Home")
    code.page.keyboard.type("assert ")
    code.has(code.lenses, "Check again")
    code.lenses.dblclick()
    code.toast("aces: The check fails: 1 weakened\\.", "warning")
    code.look("checked")
    code.clear_toasts()

    weakened = code.problems.filter(has_text="is weakened")
    code.quick_fixes("late_fee(90)")
    code.look("quick-fixes")
    assert code.menu.filter(has_text="it is right").count() == 0
    code.choose("Restore the old test_the_fee_is_capped")
    code.has(code.text, r"late_fee\(90\).==.500")
    code.has(weakened)
    code.page.keyboard.press("Control+z")
    code.has(weakened, "It fails the gate")
    code.quick_fixes("late_fee(90)")
    code.choose("Accept the finding")
    code.answer("Why do you accept", "The cap is gone.")
    code.has(weakened)
    code.look("accepted")
    (entry,) = json.loads((project.root / ".aces/baseline.json").read_bytes())["findings"]
    assert entry["reason"] == "The cap is gone."


def leave_the_branch(code, project):
    assert code.problems.count()
    project.git("checkout", "--quiet", "--force", "main")
    code.has(code.problems)
    code.has(code.lenses)
    code.command("Hide Panel")
    code.clear_toasts()


def compare_the_attempts(code, project):
    code.command("Compare Branches")
    code.answer("to compare", "agent-*")
    code.has(code.text, "rank.*counts.against.it.*agent-a")
    code.toast("agent-a", "info")
    code.look("ranking")
    code.clear_toasts()

    code.open("durations.py")
    code.has(code.lenses, "See the ranking", "See the patch agent-a", "Apply agent-a")
    box = code.lenses.last.bounding_box()
    assert box["x"] + box["width"] < WIDTH
    code.look("lenses")
    code.lenses.nth(1).dblclick()
    code.page.locator(".tab.active", has_text="agent-a.diff").wait_for()
    code.open("durations.py")
    code.lenses.filter(has_text="Apply").dblclick()
    code.toast("Applied agent-a", "info")
    code.look("applied")
    assert not code.errors()
    applied = (project.root / "durations.py").read_bytes()
    assert applied == files_of("attempts/agent-a")["durations.py"]
    code.clear_toasts()


def ask_a_bad_model(code, is_asked, may_answer):
    """First it hangs, and then it returns rubbish."""
    code.open("library.py")
    code.go_to("return min")
    code.command("Generate Candidates")
    code.has(code.lenses, "aces is running. Stop")
    assert is_asked.wait(PATIENCE / 1000)
    code.look("hanging")
    code.lenses.click()
    code.toast("Stopped generating for late_fee", "info")
    code.has(code.lenses)
    code.clear_toasts()

    may_answer.set()
    code.command("Generate Candidates")
    code.toast("No reply held anything usable", "error")
    code.look("rubbish")
    code.clear_toasts()


def judge_a_syntax_error(code):
    code.go_to("return min")
    code.page.keyboard.type(" +")
    code.command("Judge This Function")
    code.toast("library.py:6 does not compile", "error")
    code.look("syntax-error")
