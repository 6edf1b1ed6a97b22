"""What a lending library charges, in cents."""


def late_fee(days_late):
    """20 cents for each day, and never more than 500."""
    return min(20 * days_late, 500)
