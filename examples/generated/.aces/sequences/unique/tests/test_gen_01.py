# Written by local:HuggingFaceTB/SmolLM2-1.7B-Instruct for aces generate.

from sequences import unique


def test_unique_no_duplicates():
    assert unique([1, 2, 3, 4, 5]) == [1, 2, 3, 4, 5]


def test_unique_first_appearance():
    assert unique([5, 5, 3, 4, 3]) == [5, 3, 4, 3]


def test_unique_empty_list():
    assert unique([]) == []


def test_unique_single_element_list():
    assert unique([5]) == [5]
