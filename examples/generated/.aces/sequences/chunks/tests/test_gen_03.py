# Written by local:HuggingFaceTB/SmolLM2-1.7B-Instruct for aces generate.

from sequences import chunks


def test_chunks_1():
    assert chunks([1, 2, 3, 4, 5, 6, 7, 8, 9], 3) == [[1, 2, 3], [4, 5, 6], [7, 8, 9]]


def test_chunks_2():
    assert chunks([1, 2, 3, 4, 5, 6, 7, 8, 9], 2) == [[1, 2], [3, 4], [5, 6], [7, 8], [9]]


def test_chunks_3():
    assert chunks([1, 2, 3, 4, 5, 6, 7, 8, 9], 4) == [[1, 2, 3, 4], [5, 6, 7, 8], [9]]
