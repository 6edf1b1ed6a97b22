import pytest
from latency import median, status_line


def test_median():
    assert median([120, 80, 95]) == 95


def test_no_samples():
    with pytest.raises(ValueError):
        median([])


def test_status_line():
    assert status_line("search", [40, 40, 900, 35]) == "search: median 40 ms, worst 900 ms"
