from library import late_fee


def test_a_few_days():
    assert late_fee(3) == 60


def test_the_fee_is_capped():
    assert late_fee(90) == 500
