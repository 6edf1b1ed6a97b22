# Written by local:HuggingFaceTB/SmolLM2-1.7B-Instruct for aces generate.

import pytest

from sequences import unique


@pytest.fixture
def large_list():
    """Large list of unique items."""
    return list(range(1000000))


@pytest.fixture
def small_list():
    """Small list of unique items."""
    return list(range(10))


@pytest.fixture
def empty_list():
    """Empty list."""
    return []


def test_unique_large(large_list):
    """Test that unique returns unique items in the order they appear."""
    assert list(unique(large_list)) == large_list


def test_unique_small(small_list):
    """Test that unique returns unique items in the order they appear."""
    assert list(unique(small_list)) == small_list


def test_unique_empty(empty_list):
    """Test that unique returns an empty list when given an empty list."""
    assert list(unique(empty_list)) == []
