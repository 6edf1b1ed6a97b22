# Written by local:HuggingFaceTB/SmolLM2-1.7B-Instruct for aces generate.

from sequences import unique


def test_size_1():
    assert unique([1]) == [1]


def test_size_2():
    assert unique([1, 2]) == [1, 2]


def test_size_4():
    assert unique([1, 2, 3, 4, 5, 6]) == [1, 2, 3, 4, 5, 6]


def test_size_5():
    assert unique([1, 2, 3, 4, 5, 6, 7, 8, 9]) == [1, 2, 3, 4, 5, 6, 7, 8, 9]


def test_size_6():
    assert unique([1, 2, 3, 4, 5, 6, 7, 8, 9, 10]) == [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]


def test_size_7():
    assert unique([1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11]) == [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11]


def test_size_8():
    assert unique([1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12]) == [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12]
