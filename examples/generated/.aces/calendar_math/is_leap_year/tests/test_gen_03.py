# Written by local:HuggingFaceTB/SmolLM2-1.7B-Instruct for aces generate.

import pytest

from calendar_math import is_leap_year


@pytest.mark.parametrize("year, expected", [(1900, False), (2000, True)])
def test_leap_year_large_inputs(year, expected):
    """Test large inputs with expected results."""
    assert is_leap_year(year) == expected


@pytest.mark.parametrize("year, expected", [(1999, False), (2099, False)])
def test_non_leap_year_large_inputs(year, expected):
    """Test large inputs with non-leap year results."""
    assert is_leap_year(year) == expected


@pytest.mark.parametrize("year, expected", [(2020, True), (2021, False)])
def test_year_in_400_year_cycle(year, expected):
    """Test a year in the 400-year cycle."""
    assert is_leap_year(year) == expected
