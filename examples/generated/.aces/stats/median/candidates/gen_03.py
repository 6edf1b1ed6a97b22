# Written by local:HuggingFaceTB/SmolLM2-1.7B-Instruct for aces generate.

from statistics import median_high, median_low


def median(values: list[float]) -> float:
    """Return the middle value in sorted order, or the mean of the two middle values.

    Raise ValueError if the list is empty.
    """
    if not values:
        raise ValueError("Cannot calculate median of an empty list.")
    sorted_values = sorted(values)
    if len(sorted_values) % 2 == 0:
        return median_low(sorted_values)
    else:
        return median_high(sorted_values)
