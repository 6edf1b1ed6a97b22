"""What an order costs to send. Money is in cents."""


def postage(order_total):
    """495 cents, or nothing for an order of 5000 cents or more."""
    return 0 if order_total >= 5000 else 495
