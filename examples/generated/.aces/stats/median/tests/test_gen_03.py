# Written by local:HuggingFaceTB/SmolLM2-1.7B-Instruct for aces generate.

import pytest

from stats import median


@pytest.mark.parametrize("values, expected_output", [
    ([1, 2, 3, 4, 5], 3),
    ([1, 3, 5, 7, 9], 5),
    ([10, 20, 30, 40, 50], 30),
    ([1000, 2000, 3000, 4000, 5000], 3000),
    ([], pytest.raises(ValueError)),
    ([1], 1),
    ([1, 3, 5], 3),
    ([1, 2, 3, 4, 5, 6, 7, 8, 9, 10], 5),
])
def test_median_builtin_1(values, expected_output):
    with pytest.raises(ValueError) as e:
        median.median(values)


@pytest.mark.parametrize("values, expected_output", [
    ([1, 2, 3, 4, 5], 3),
    ([1, 3, 5, 7, 9], 5),
    ([10, 20, 30, 40, 50], 30),
    ([1000, 2000, 3000, 4000, 5000], 3000),
    ([], pytest.raises(ValueError)),
    ([1], 1),
    ([1, 3, 5], 3),
    ([1, 2, 3, 4, 5, 6, 7, 8, 9, 10], 5),
])
def test_median_builtin_2(values, expected_output):
    with pytest.raises(ValueError) as e:
        median.median(values)
    assert e.value.args[0] == "list cannot be empty"


@pytest.mark.parametrize("values, expected_output", [
    ([1, 2, 3, 4, 5], 3),
    ([1, 3, 5, 7, 9], 5),
    ([10, 20, 30, 40, 50], 30),
    ([1000, 2000, 3000, 4000, 5000], 3000),
    ([], pytest.raises(ValueError)),
    ([1], 1),
    ([1, 3, 5], 3),
    ([1, 2, 3, 4, 5, 6, 7, 8, 9, 10], 5),
])
def test_median_builtin_3(values, expected_output):
    with pytest.raises(ValueError) as e:
        median.median(values)
    assert expected_output == median.median(values)
