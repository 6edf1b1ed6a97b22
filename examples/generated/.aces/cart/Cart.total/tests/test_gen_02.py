# Written by local:HuggingFaceTB/SmolLM2-1.7B-Instruct for aces generate.

from cart import Cart


def test_smallest_input():
    cart = Cart()
    cart.add(1)
    assert cart.total() == 1


def test_boundary_inputs():
    cart = Cart()
    cart.add(100)
    assert cart.total() == 100


def test_negative_inputs():
    cart = Cart()
    cart.add(-1)
    assert cart.total() == 0
