# Written by local:HuggingFaceTB/SmolLM2-1.7B-Instruct for aces generate.

from cart import Cart


def test_total_large_inputs():
    cart = Cart()
    for i in range(1000):
        cart.add(50 * i, i + 1)
    assert cart.total() == 500000


def test_total_multiple_add():
    cart = Cart()
    for i in range(10):
        cart.add(50, i + 1)
    assert cart.total() == 500
