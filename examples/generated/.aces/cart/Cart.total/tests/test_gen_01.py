# Written by local:HuggingFaceTB/SmolLM2-1.7B-Instruct for aces generate.

from cart import Cart


def test_total_no_lines():
    cart = Cart()
    assert cart.total() == 0


def test_total_with_one_line():
    cart = Cart()
    cart.add(10)
    assert cart.total() == 10


def test_total_with_multiple_lines():
    cart = Cart()
    cart.add(10, 5)
    cart.add(20)
    assert cart.total() == 10 * 5 + 20
