from shipping import postage


def test_small_order():
    assert postage(1200) == 495
