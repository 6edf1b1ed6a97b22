# Written by local:HuggingFaceTB/SmolLM2-1.7B-Instruct for aces generate.

from stats import median


def test_median_single_element():
    values = [1.0]
    assert median(values) == 1.0


def test_median_two_elements():
    values = [1.0, 2.0]
    assert median(values) == 1.5


def test_median_no_duplicates():
    values = [1.0, 1.5, 2.0]
    assert median(values) == 1.5


def test_median_no_median():
    values = [1.0, 2.0, 3.0]
    assert median(values) == 2.0
