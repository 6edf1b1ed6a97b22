"""The findings of a check, and the ranking of a comparison."""

import json
import shutil
import subprocess
import sys

import pytest
from lsp_editor import python, until
from lsprotocol import types

pytest_plugins = ["lsp_fixtures"]
pytestmark = pytest.mark.asyncio(loop_scope="session")

CODE = "def is_adult(age):\n    return age >= 18\n"
FEES = "def fee(days):\n    return min(20 * days, 500)\n"
OLD_TESTS = """\
from fees import fee


def test_capped():
    assert fee(90) == 500


def test_far_beyond():
    assert fee(999) == 500


def test_short():
    assert fee(3) == 60
"""
NEW_TESTS = """\
from fees import fee


def test_capped():
    assert fee(90) > 0


def test_short():
    assert fee(3) == 60


def test_nothing():
    fee(1)
"""
DELETED = "from fees import fee\n\n\ndef test_a_month():\n    assert fee(30) == 500\n"
AGES = "from ages import is_adult\n\n\ndef test_both():\n    assert is_adult(40) > is_adult(5)\n"
MAIN = {
    "pytest.ini": "[pytest]\npythonpath = .\n",
    ".gitignore": "__pycache__\n",
    "fees.py": FEES,
    "test_fees.py": OLD_TESTS,
    "test_month.py": DELETED,
}
WORK = {
    "fees.py": "def fee(days):\n    return 20 * days\n",
    "test_fees.py": NEW_TESTS,
    "ages.py": CODE,
    "test_ages.py": AGES,
}
MODEL = """
import sys
prompt = sys.stdin.read()
if "Write pytest tests" in prompt:
    print('''from codes import half
def test_odd(): assert half(3) == 2
def test_even(): assert half(8) == 4
def test_wrong(): assert half(0) == 9''')
else:
    ways = ["(n + 1) // 2", "-(-n // 2)", "n - n // 2", "n // 2 + n % 2"]
    print(f"def half(n):\\n    return {ways[len(prompt) % 4]}")
"""
IN_THE_TESTS = "weakened", "weakened", "vacuous"


def git(root, *words):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    subprocess.run(["git", *identity, *words], cwd=root, check=True)


@pytest.fixture(scope="session")
def checked_once(tmp_path_factory):
    git(root := tmp_path_factory.mktemp("checked"), "init", "--quiet")
    for name, files in {"develop": MAIN, "work": WORK}.items():
        git(root, "checkout", "--quiet", "-b", name)
        (root / "test_month.py").unlink(missing_ok=True)
        for path, text in files.items():
            (root / path).write_text(text)
        git(root, "add", "--all")
        git(root, "commit", "--quiet", "--message", name)
    assert python(root, "-m", "pytest_aces", "check", "develop") == 1
    return root


@pytest.fixture
def branch(checked_once, tmp_path):
    """A checked branch. It loosens a test, removes one, deletes a file of them, and has a gap."""
    return shutil.copytree(checked_once, tmp_path / "branch")


def set_finding(root, kind, path, line, test=None, reason="", **more):
    """Make this the one finding of the saved check."""
    file = root / ".aces/.state/check.json"
    saved = json.loads(file.read_bytes())
    finding = {"kind": kind, "path": path, "line": line, "test": test, "reason": reason, **more}
    file.write_text(json.dumps(saved | {"findings": [finding]}))


async def test_a_gap_follows_its_line_and_its_action_adds_the_test(editor, branch):
    code, tests = editor.open(branch / "ages.py"), editor.open(branch / "test_ages.py")
    code.set("# Moved.\n" + CODE)
    action, _ = (await code.fixes("return age")).values()
    (gap,) = action.diagnostics
    assert code.at(gap.range) == "return age >= 18" and "+    return age > 18" in gap.message
    await editor.diagnostics(code.path, "gap", "weakened")

    await editor.perform(action)
    assert tests.text == AGES + "\n\ndef test_is_adult_18():\n    assert is_adult(18) is True\n"
    assert await editor.shown() == AGES
    await editor.diagnostics(code.path, "weakened")


async def test_checking_again_keeps_what_was_not_fixed_and_says_the_result_first(editor, branch):
    tests = editor.open(branch / "test_fees.py")
    assert not await tests.lenses() and not await editor.open(branch / "fees.py").lenses()
    tests.replace("    fee(1)", "    assert fee(1) == 20")
    tests.save()
    await editor.diagnostics(tests.path, "weakened", "weakened", "stale")
    (lens,) = (await tests.lenses()).values()
    assert tests.at(lens.range) == "test_nothing"

    await tests.click("Check again", times=2)
    (toast,) = await until(lambda: editor.client.messages)
    assert toast.message == "aces: The check fails: 3 weakened."
    assert toast.type == types.MessageType.Warning
    await editor.diagnostics(tests.path, "weakened", "weakened")
    assert not await tests.lenses()


async def test_judging_a_pool_keeps_the_findings_of_the_check(editor, branch):
    (pool := branch / ".aces/fees/fee/candidates").mkdir(parents=True)
    (pool / "capped.py").write_text(FEES)
    code = editor.open(branch / "fees.py")
    await code.click("Judge it")
    await editor.message()
    assert "capped" in await code.hover("fee(")
    await editor.diagnostics(editor.open(branch / "test_fees.py").path, *IN_THE_TESTS)


async def test_a_checkout_of_the_base_takes_the_findings_away(editor, branch):
    code = editor.open(branch / "fees.py")
    await editor.diagnostics(branch / "test_fees.py", *IN_THE_TESTS)
    git(branch, "checkout", "--quiet", "develop")
    code.set(FEES)
    await editor.diagnostics(branch / "test_fees.py")
    await editor.diagnostics(branch / "ages.py")
    assert not await code.lenses()
    git(branch, "checkout", "--quiet", "work")
    await editor.diagnostics(branch / "test_fees.py", *IN_THE_TESTS)


async def test_a_weakened_test_is_restored_and_its_warning_goes(any_editor, branch):
    tests = any_editor.open(branch / "test_fees.py")
    fixes = await tests.fixes("> 0")
    assert list(fixes) == [
        "Restore the old test_capped",
        "Accept the finding on test_capped (weakened), with a reason",
    ]
    assert "It fails the gate." in fixes["Restore the old test_capped"].diagnostics[0].message
    await tests.choose("> 0", "Restore")
    assert tests.text == NEW_TESTS.replace("> 0", "== 500")

    removed = (await any_editor.diagnostics(tests.path, "weakened", "vacuous"))["weakened"]
    assert removed.message.startswith("test_far_beyond is weakened.") and not tests.at(
        removed.range
    )
    assert removed.message.endswith("This may be stale: test_fees.py has changed since.")
    await tests.choose("\ndef test_short", "Restore")
    assert tests.text.endswith("\n\n\ndef test_far_beyond():\n    assert fee(999) == 500\n")
    await tests.choose("fee(1)", "Delete test_nothing")
    await any_editor.diagnostics(tests.path)


async def test_a_deleted_file_of_tests_is_shown_in_another_and_restored(editor, branch):
    code = editor.open(branch / "ages.py")
    await editor.diagnostics(code.path, "gap", "weakened")
    await code.choose("def is_adult", "Restore the file test_month.py")
    assert await editor.shown() == DELETED
    await editor.diagnostics(code.path, "gap")


async def test_a_finding_is_accepted_only_with_a_reason(editor, branch):
    tests, baseline = editor.open(branch / "test_fees.py"), branch / ".aces/baseline.json"
    await tests.choose("> 0", "Accept the finding")
    await until(lambda: editor.questions)
    await tests.lenses()
    assert not baseline.exists()

    editor.clicks = True
    await tests.choose("> 0", "Accept the finding")
    assert (await editor.message()).startswith("aces: Accepted in baseline.json")
    (entry,) = json.loads(baseline.read_bytes())["findings"]
    assert (entry["test"], entry["reason"]) == ("test_fees.py::test_capped", "This is meant.")
    await editor.diagnostics(tests.path, "weakened", "vacuous")
    accepting = "--accept-finding=test_nothing", "--reason=A smoke test"
    assert python(branch, "-m", "pytest_aces", "review", *accepting) == 0
    await editor.diagnostics(tests.path, "weakened")


@pytest.mark.parametrize(("choice", "value"), [("confirms the new", 1800), ("keeps the old", 500)])
async def test_changed_offers_a_test_of_either_behaviour(editor, branch, choice, value):
    code, tests = editor.open(branch / "fees.py"), editor.open(branch / "test_fees.py")
    found = (await editor.diagnostics(code.path, "changed", "unproven"))["changed"]
    assert found.severity == types.DiagnosticSeverity.Information
    code.replace("days\n", "days\n    pass\n")
    await editor.diagnostics(code.path, "stale", "unproven")
    code.replace("    pass\n", "")
    await code.choose("def fee", f"Add a test to test_fees.py that {choice}")
    assert tests.text.startswith(NEW_TESTS) and tests.text.endswith(f"fee(90) == {value}\n")
    await editor.diagnostics(code.path, "unproven")


async def test_the_file_of_a_suggested_test_is_made(editor, branch):
    set_finding(branch, "gap", "fees.py", 2, suggestion=DELETED, suggestion_path="new/test_a.py")
    code = editor.open(branch / "fees.py")
    await editor.diagnostics(code.path, "gap")
    await code.choose("return", "Add a test to test_a.py")
    assert await editor.shown() == (branch / "new/test_a.py").read_text() == DELETED
    await editor.diagnostics(code.path)


async def test_no_file_is_made_outside_the_project(editor, branch):
    set_finding(branch, "gap", "fees.py", 2, suggestion=DELETED, suggestion_path="../test_a.py")
    fixes = await editor.open(branch / "fees.py").fixes("return")
    assert list(fixes) == ["Accept the finding on fees.py (gap), with a reason"]


async def test_what_was_not_judged_is_a_warning_with_its_remedy(editor, branch):
    test = "test_fees.py::test_short"
    set_finding(branch, "not-judged", "test_fees.py", 8, test, "It needs a server.")
    tests = editor.open(branch / "test_fees.py")
    (found,) = (await editor.diagnostics(tests.path, "not-judged")).values()
    assert found.severity == types.DiagnosticSeverity.Warning
    assert found.message.startswith("test_short is not judged. It needs a server.\nIt fails the")
    assert list(await tests.fixes("== 60")) == [
        "Accept the finding on test_short (not-judged), with a reason"
    ]


async def test_a_bug_that_a_model_shows_is_on_the_function_with_its_fix(editor, project):
    code = 'def half(n):\n    """Round up."""\n    return n // 2\n'
    test = "from codes import half\n\ndef test_four():\n    assert half(4) == 2\n"
    project.commit("main", {"../model.py": MODEL})
    project.commit("work", {"codes.py": code, "test_codes.py": test})
    project.check(f"--model=command:{sys.executable} {project.root.with_name('model.py')}")
    source = editor.open(project.root / "codes.py")
    bug = (await editor.diagnostics(source.path, "possible-bug", "gap"))["possible-bug"]
    assert bug.message.startswith("test_odd shows a possible bug in half.")
    assert "stale" not in bug.message
    assert source.at(bug.range) == "half" and not await source.lenses()
    assert not [uri for uri in editor.client.diagnostics if "/rivals/" in uri]

    title, action = next(iter((await source.fixes("Round up")).items()))
    assert title.endswith(", which passes the test")
    await editor.perform(action)
    exec(source.text, names := {})
    assert names["half"](3) == 2
    await editor.diagnostics(source.path, "stale")


async def test_an_audit_is_repeated_on_its_own_terms(editor, project):
    project.write({"fees.py": FEES, "test_ai.py": NEW_TESTS}).judge("--aces-generated=test_ai.py")
    tests = editor.open(project.root / "test_ai.py")
    tests.replace("> 0", "== 500")
    tests.save()
    await tests.click("Audit again")
    assert await editor.message() == "aces: The run passes, with 1 finding to look at."
    await editor.diagnostics(tests.path, "vacuous")


async def test_patches_are_compared_previewed_and_applied(editor, project):
    def attempt(age):
        test = f"from ages import is_adult\n\ndef test_{age}():\n    assert not is_adult({age})\n"
        return {"ages.py": f"def is_adult(age):\n    return age > {age}\n", "test_new.py": test}

    project.commit("main", {"ages.py": CODE}).attempt("a", attempt(20)).attempt("b", attempt(19))
    # Its lens shares the first line with those of the patches.
    (project.root / ".aces/ages/is_adult/candidates").mkdir(parents=True)
    code = editor.open(project.root / "ages.py")
    await editor.execute("aces.compare", code.uri, "a b")
    assert await editor.message() == "aces: a is in first place."
    ranking = await editor.shown()
    assert "fails 1 test of a" in ranking and "aces apply . a" in ranking

    assert list(await code.lenses()) == [
        "See the ranking of the patches",
        "See the patch a",
        "Apply a",
    ]
    await code.click("See the ranking")
    assert "fails 1 test of a" in await editor.shown()
    await code.click("See the patch")
    assert "+    return age > 20" in await editor.shown()

    code.set("# Not saved.\n" + CODE)
    await code.click("Apply a")
    assert "Save ages.py first" in await editor.message()
    code.set(CODE)
    action = (await code.actions("def"))["Apply a with 1 test of the others"]
    for _ in range(2):
        await editor.perform(action)
    assert "Added 1 test of b to test_new.py" in await editor.message()
    assert (project.root / "ages.py").read_text() == attempt(20)["ages.py"]
    assert list(await code.lenses()) == ["It has a pool. Judge it"]
