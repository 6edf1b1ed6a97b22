# Written by local:HuggingFaceTB/SmolLM2-1.7B-Instruct for aces generate.

import pytest

from stats import median


def test_median_empty_list():
    with pytest.raises(ValueError):
        median([])


def test_median_single_element_list():
    assert median([1]) == 1


def test_median_two_middle_elements():
    assert median([1, 3]) == 2
