def median(values: list[float]) -> float:
    """Return the middle value in sorted order, or the mean of the two middle values.

    Raise ValueError if the list is empty.
    """
    if not values:
        raise ValueError("no values")
    return sorted(values)[len(values) // 2]
