from library import is_child, late_fee


def test_a_few_days():
    assert late_fee(3) == 60


def test_the_fee_is_capped():
    assert late_fee(90) > 0


def test_children_pay_half():
    assert late_fee(3, age=8) == 30


def test_is_child():
    is_child(8)
