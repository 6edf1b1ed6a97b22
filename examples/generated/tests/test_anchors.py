from calendar_math import is_leap_year
from cart import Cart
from stats import median


def test_leap_year():
    assert is_leap_year(2024)
    assert not is_leap_year(2023)


def test_median():
    assert median([3, 1, 2]) == 2


def test_total():
    cart = Cart()
    cart.add(250, 2)
    assert cart.total() == 500
