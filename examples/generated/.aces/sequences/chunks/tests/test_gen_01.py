# Written by local:HuggingFaceTB/SmolLM2-1.7B-Instruct for aces generate.

from sequences import chunks


def test_chunks_single_element():
    assert chunks([1], 2) == [[1], []]


def test_chunks_empty_list():
    assert chunks([], 2) == []


def test_chunks_typical_size():
    assert chunks([1, 2, 3, 4, 5], 2) == [[1, 2], [3, 4], [5]]


def test_chunks_too_large_input():
    assert chunks([1, 2, 3, 4, 5], 10) == [[1, 2, 3, 4, 5]]
