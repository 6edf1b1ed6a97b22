"""Judged projects, and editors that last for the session: a server takes a second to start."""

import shutil
from pathlib import Path

import pytest
import pytest_asyncio
from lsp_editor import Editor, python
from lsprotocol import types
from pytest_lsp import client_capabilities

EXAMPLES = Path(__file__).parents[2] / "examples"

AWKWARD = {
    "pyproject.toml": '[tool.pytest.ini_options]\npythonpath = ["my src"]\n',
    # A byte order mark, CRLF, a form feed, and a last line that has no ending.
    "my src/faces.py": (
        "\ufeff'''Faces.'''\r\n\f\r\nclass Mood:\r\n"
        "    def 𠮷(self, n):\r\n        return '😀' * n + '😀'  # 😀"
    ),
    "tests/test_faces.py": (
        "from faces import Mood\n\ndef test_type():\n    assert Mood().𠮷(1)[0] == '😀'\n"
    ),
    **{
        f".aces/my src/faces/Mood.𠮷/candidates/{name}.py": f"def 𠮷(self, n):\n    return {body}\n"
        for name, body in {
            "[a](command:x)": "'😀' * n",
            "b": "n * '😀'",
            "c": "''.join(['😀'] * n)",
            "fence": "'😀\\n```\\n# [link](command:x)'",
        }.items()
    },
    ".aces/my src/faces/Mood.𠮷/tests/test_mood.py": """\
import pytest
from faces import Mood

def test_two():
    assert Mood().𠮷(2) == '😀😀'

def test_three():
    assert Mood().𠮷(3) == '😀😀😀'

def test_five():
    assert Mood().𠮷(len('😀😀😀😀😀')) == '😀'  # 😀

class TestMore:
    @pytest.mark.parametrize('n, faces', [(1, '😀'), (0, '')], ids=['one', 'none'])
    def test_some(self, n, faces):
        assert Mood().𠮷(n) == faces  # 😀

def test_nothing():
    assert Mood
""",
    ".aces/my src/faces/Mood.𠮷/tests/test_cut_off.py": "def test_cut_off(:\n",
}


@pytest.fixture(scope="session")
def judged_quickstart(tmp_path_factory):
    root = tmp_path_factory.mktemp("judged") / "quickstart"
    shutil.copytree(
        EXAMPLES / "quickstart", root, ignore=shutil.ignore_patterns(".state", "__pycache__")
    )
    assert python(root, "-m", "pytest", "--aces") == 0
    return root


@pytest.fixture(scope="session")
def judged_awkward(tmp_path_factory):
    root = tmp_path_factory.mktemp("awkward")
    for name, text in AWKWARD.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text.encode())
    assert python(root, "-m", "pytest", "--aces") == 0
    return root


@pytest.fixture
def quickstart(judged_quickstart, tmp_path):
    """A judged copy of the example."""
    return Path(shutil.copytree(judged_quickstart, tmp_path / "quick start"))


@pytest.fixture
def awkward(judged_awkward, tmp_path):
    return Path(shutil.copytree(judged_awkward, tmp_path / "100% awkward"))


@pytest_asyncio.fixture(scope="session", loop_scope="session")
async def running_editors():
    editors = {
        # Resolves actions lazily, and counts in UTF-8.
        "rich": await Editor.start(client_capabilities("neovim@v0.11.0")),
        # Has no capabilities at all, so it counts in UTF-16.
        "plain": await Editor.start(types.ClientCapabilities()),
    }
    yield editors
    for editor in editors.values():
        await editor.quit()


@pytest.fixture
def editor(running_editors):
    yield running_editors["rich"]
    running_editors["rich"].reset()


@pytest.fixture
def plain_editor(running_editors):
    yield running_editors["plain"]
    running_editors["plain"].reset()


@pytest.fixture(params=["editor", "plain_editor"])
def any_editor(request, running_editors):
    return request.getfixturevalue(request.param)
