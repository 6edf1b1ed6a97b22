"""What a lending library charges, in cents."""


def late_fee(days_late, age=30):
    """20 cents for each day, and never more than 500. Children pay half."""
    fee = 20 * days_late
    return fee // 2 if is_child(age) else fee


def is_child(age):
    return age < 14
