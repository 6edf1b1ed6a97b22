import pytest

from lsp_server.restoring import restored
from pytest_aces.core.source.python_file import Source

OLD = """\
import math

import pytest

CASES = [1, 2]


def close(a, b):
    return math.isclose(a, b)


class TestA:
    @pytest.mark.parametrize("n", CASES)
    def test_a(self, n):
        assert close(n, n)


def test_b():
    assert 1
"""
HELPER = "def close(a, b):\n    return math.isclose(a, b)\n\n\n"
METHOD = OLD[OLD.index("    @pytest") : OLD.index("\n\ndef test_b")]
NEW_TEST = "\n\ndef test_new():\n    assert 2\n"


def restore(text):
    return restored(Source.from_text(text, "now"), Source.from_text(OLD, "old"), "TestA.test_a")


@pytest.mark.parametrize(
    "edits",
    [
        {"    @pytest": "    @pytest.mark.skip\n    @pytest"},
        {"[1, 2]": "[1]"},
        {"math.isclose(a, b)": "True"},
        {"assert close(n, n)": "assert n", HELPER: ""},
        {},
    ],
    ids=["skipped", "a row", "a helper", "with its helper", "unchanged"],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_an_edit_is_undone_and_new_tests_stay(edits, newline):
    text = OLD + NEW_TEST
    for old, new in edits.items():
        text = text.replace(old, new)
    assert restore(text.replace("\n", newline)) == (OLD + NEW_TEST).replace("\n", newline)


@pytest.mark.parametrize("rest", ["", "class TestA:\n    x = 1\n\n\n"], ids=["no class", "class"])
def test_a_removed_test_comes_back_with_all_that_it_needs(rest):
    text, names = restore(rest + "def test_b():\n    assert 3\n"), {}
    exec(text, names)
    names["TestA"]().test_a(1)
    assert METHOD in text and text.count("def test_b") == 1 and "assert 3" in text
