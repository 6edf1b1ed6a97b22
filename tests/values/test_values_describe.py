import collections
import decimal
import json
from unittest import mock

import numpy as np
import pytest

from pytest_aces.execution.values.describe import key_of, raised, returned, text_of


class Point:
    def __init__(self, x):
        self.x = x


class Slotted:
    __slots__ = ("unset", "x")

    def __init__(self, x):
        self.x = x


class Unprintable:
    def __repr__(self):
        raise RuntimeError


def ring(x):
    point = Point(x)
    point.next = point
    return point


@pytest.mark.parametrize(
    "one, other",
    [
        (float("nan"), float("nan")),
        ([0.1 + 0.2], [0.3]),
        (2, 2.0),
        (10**12, 1e12),
        (0.0, -0.0),
        ({0, 8}, frozenset([8, 0])),
        ({"a": 1, "b": 2}, collections.Counter(b=2, a=1)),
        (Point(1), Point(1)),
        (ring(1), ring(1)),
        (lambda: 1, lambda: 1),
        (mock.Mock(name="m"), mock.Mock(name="m")),
        (np.float64(1.5), 1.5),
    ],
)
def test_values_that_count_as_the_same(one, other):
    assert key_of(one) is not None
    assert key_of(one) == key_of(other)


@pytest.mark.parametrize(
    "one, other",
    [
        (1, True),
        (1, "1"),
        ([1], (1,)),
        (set(), {}),
        (1e-30, 2e-30),
        (10**20, 10**20 + 1),
        (["a,b"], ["a", "b"]),
        ("<a at 0x1>", "<a at 0x2>"),
        ("x" * 999 + "a", "x" * 999 + "b"),
        (Point(1), Point(2)),
        (Slotted(1), Slotted(2)),
        (decimal.Decimal("1.5"), decimal.Decimal("1.6")),
        (np.arange(2000), np.where(np.arange(2000) == 900, 0, np.arange(2000))),
    ],
    ids=lambda value: type(value).__name__,
)
def test_values_that_differ(one, other):
    assert key_of(one) != key_of(other)


@pytest.mark.parametrize("make", [Unprintable, lambda: list(range(10**5))])
def test_a_value_that_cannot_be_compared_is_not_known(make):
    assert returned(make()) is None


def test_exceptions_are_compared_by_type():
    assert raised(ValueError("a")) == raised(ValueError("b")) != raised(KeyError("a"))


def test_text_is_one_short_line_with_no_address():
    assert text_of(Point([1])) == "Point(x=[1])"
    assert text_of([object()]) == "[<object object>]"
    assert "\n" not in text_of(np.eye(2))
    assert len(json.dumps(returned("x" * 10**6))) < 400
