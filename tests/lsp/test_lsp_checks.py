import pytest
from lsp_editor import python

pytest_plugins = ["lsp_fixtures"]
pytestmark = pytest.mark.asyncio(loop_scope="session")

CODE = "def is_adult(age):\n    return age >= 18\n"
TESTS = """\
from ages import is_adult


def test_both():
    assert is_adult(40) and not is_adult(5)


def test_nothing():
    is_adult(1)
"""


async def test_a_gap_follows_its_line_and_its_action_adds_the_test(editor, project):
    project.commit("main").commit("work", {"ages.py": CODE, "test_ages.py": TESTS})
    assert python(project.root, "-m", "pytest_aces", "check") == 1
    code, tests = editor.open(project.root / "ages.py"), editor.open(project.root / "test_ages.py")
    await editor.diagnostics(tests.path, "vacuous")
    code.set("# Moved.\n" + CODE)
    (action,) = (await code.fixes("return age")).values()
    (gap,) = action.diagnostics
    assert code.at(gap.range) == "return age >= 18" and "+    return age > 18" in gap.message
    await editor.diagnostics(code.path, "gap")

    await editor.perform(action)
    assert tests.text == TESTS + "\n\ndef test_is_adult_18():\n    assert is_adult(18) is True\n"
    await editor.diagnostics(code.path)
