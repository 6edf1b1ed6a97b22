import textwrap

import pytest

from pytest_aces.core.result import JudgedTest, Verdict
from pytest_aces.review.correction import correction


def corrected(text, supported, name="test_it", statement=None):
    text = textwrap.dedent(text)
    test = JudgedTest(f"t.py::{name}", False, Verdict.SUSPICIOUS, 1.0, 0.0, None, "")
    test.supported, test.statement = supported, statement
    edit = correction(text, test)
    return edit and (text[edit.start : edit.end], edit.text, edit.apply(text))


@pytest.mark.parametrize(
    ("body", "old"),
    [
        ("assert f(1) == 3", "3"),
        ("assert 3 == f(1)", "3"),
        ("assert mod.f(1) == -3, 'why'", "-3"),
        ("assert f(1) == pytest.approx(3.5, rel=0.1)", "3.5"),
        ("result = f(1); assert result == [3]", "[3]"),
        ("x = 1; expected = 3; assert f(x) == expected, expected", "3"),
        ("assert f(make()) == 3", "3"),
        ("assert f(5) == 9; assert f(1) == 3", "3"),
        ("print('é😀'); assert f(1) == 3", "3"),
    ],
)
def test_only_the_expected_value_changes(body, old):
    assert corrected(f"def test_it():\n    {body}\n", {"f(1)": "2"})[:2] == (old, "2")


@pytest.mark.parametrize(
    "body",
    [
        "assert f(1) == 2",
        "assert len(f(1)) == 3",
        "assert f(1) != 3",
        "assert f(1) is None",
        "assert f(7) == 3",
        "assert g(1) == 3",
        "assert f(1) == other()",
        "x = 1; assert f(x) == x",
        "result = f(1); result += 1; assert result == 3",
        "assert f(make()) == 3; assert f(make_other()) == 4",
        "assert f(1) == (",
    ],
)
def test_nothing_is_offered_in_doubt(body):
    assert corrected(f"def test_it():\n    {body}\n", {"f(1)": "2"}) is None


@pytest.mark.parametrize("value", ["[1, 2, ...", "[1, ...]", "Cart(items=[])", "nan", "exit()"])
def test_only_a_whole_literal_is_written(value):
    assert corrected("def test_it():\n    assert f(1) == 3\n", {"f(1)": value}) is None


def test_one_case_of_a_parametrized_method():
    text = """
        class TestF:
            @pytest.mark.parametrize("x, want", [(0, 7), pytest.param(1, 7, id="one"), (2, 7)])
            def test_it(self, x, want):
                assert f(x) == want
    """
    *_, new = corrected(text, {"f(1)": "2"}, "TestF::test_it[one]")
    assert '[(0, 7), pytest.param(1, 2, id="one"), (2, 7)]' in new


def test_a_value_that_all_cases_share_is_left():
    text = """
        @pytest.mark.parametrize("x, y", [(0, 0), (1, 0)])
        def test_it(x, y):
            assert f(x) == 7
    """
    assert corrected(text, {"f(1)": "2"}, "test_it[1-0]") is None


def test_bom_line_endings_tabs_and_quotes_are_kept():
    text = '\ufeff# é\r\ndef test_it():\r\n\tassert f(1) == "a"\r\n'
    assert corrected(text, {"f(1)": "'b'"})[2] == text.replace('"a"', '"b"')


def test_the_statement_may_move_but_not_change():
    text, statement = "\n\ndef test_it():\n    assert f(1) == 3\n", "assert f(1) == 3"
    assert corrected(text, {"f(1)": "2"}, statement=statement)
    assert corrected(text.replace("3", "4"), {"f(1)": "2"}, statement=statement) is None
