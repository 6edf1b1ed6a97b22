# Written by local:HuggingFaceTB/SmolLM2-1.7B-Instruct for aces generate.

import pytest

from sequences import chunks


@pytest.fixture
def empty_list():
    return []


@pytest.fixture
def small_list():
    return [1, 2, 3]


@pytest.fixture
def boundary_list():
    return [1, 2, 3, 4]


@pytest.fixture
def bad_input_list():
    return 'hello'


def test_empty_list(empty_list):
    with pytest.raises(IndexError):
        chunks(empty_list, 3)


def test_small_list_1(small_list):
    result = list(chunks(small_list, 3))
    assert len(result) == 2


def test_small_list_2(small_list):
    result = list(chunks(small_list, 3))
    assert all(item in result[0] for item in small_list)


def test_boundary_list_1(boundary_list):
    result = list(chunks(boundary_list, 2))
    assert len(result) == 2


def test_boundary_list_2(boundary_list):
    result = list(chunks(boundary_list, 2))
    assert all(item in result[0] for item in boundary_list)


def test_boundary_list_3(boundary_list):
    result = list(chunks(boundary_list, 2))
    all((item in result[0] for item in boundary_list))
    assert all(item in result[1] for item in boundary_list)


def test_bad_input_list():
    with pytest.raises(TypeError):
        chunks(bad_input_list, 3)
