import pytest

from pytest_aces.core.result import Answer, Difference
from pytest_aces.reports.wording import describe_difference

START = "x" * 50


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("1", "2", "gives 1 in a; gives 2 in b"),
        (f"{START}one", f"{START}two", f"gives ...{'x' * 13}one in a; gives ...{'x' * 13}two in b"),
        (START, START, f"gives {'x' * 37}... in a; gives another value in b"),
    ],
)
def test_values_that_differ_never_read_the_same(first, second, expected):
    answers = [Answer(first, False, ["a"]), Answer(second, False, ["b"]), Answer("E", True, ["c"])]
    said = describe_difference(Difference("f()", False, answers))
    assert said == f"f() {expected}; raises E in c"
