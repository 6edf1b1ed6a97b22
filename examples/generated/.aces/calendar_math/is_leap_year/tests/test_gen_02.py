# Written by local:HuggingFaceTB/SmolLM2-1.7B-Instruct for aces generate.

import pytest

from calendar_math import is_leap_year


def test_is_leap_year_edge_cases_1():
    """Test is_leap_year with edge cases."""
    assert is_leap_year(1900) == False


def test_is_leap_year_edge_cases_2():
    """Test is_leap_year with edge cases."""
    assert is_leap_year(2000) == True


def test_is_leap_year_edge_cases_3():
    """Test is_leap_year with edge cases."""
    assert is_leap_year(1800) == False


def test_is_leap_year_errors_1():
    """Test is_leap_year with errors."""
    assert is_leap_year(-1) is None


def test_is_leap_year_errors_2():
    """Test is_leap_year with errors."""
    with pytest.raises(TypeError):
        is_leap_year(123)


def test_is_leap_year_smallest_input():
    """Test is_leap_year with smallest input."""
    assert is_leap_year(2020) == True
