from latency import median


def test_one_sample():
    assert median([7]) == 7


def test_odd_count():
    assert median([9, 1, 5, 3, 7]) == 5


def test_even_count():
    assert median([1, 2, 3, 4]) == 2.5


def test_fractions():
    assert median([0.5, 2.5, 1.5]) == 1.5


def test_outlier():
    assert median([10, 20, 900]) == 310


def test_input_is_left_alone():
    samples = [3, 1, 2]
    median(samples)
    assert samples == [3, 1, 2]
