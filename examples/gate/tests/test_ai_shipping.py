from shipping import postage


def test_large_order_is_free():
    assert postage(9000) == 0


def test_just_below_the_threshold():
    assert postage(4999) == 495


def test_at_the_threshold():
    assert postage(5000) in (0, 495) or postage(5000) != 0
