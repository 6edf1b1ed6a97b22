# Written by local:HuggingFaceTB/SmolLM2-1.7B-Instruct for aces generate.

import pytest

from calendar_math import is_leap_year


@pytest.mark.parametrize("year, expected_result", [
    (2020, True),
    (2019, False),
    (2000, True),
    (1900, False),
    (2100, False),
])
def test_is_leap_year(year, expected_result):
    assert is_leap_year(year) == expected_result
