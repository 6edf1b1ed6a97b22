# Written by local:HuggingFaceTB/SmolLM2-1.7B-Instruct for aces generate.

def median(values: list[float]) -> float:
    """Return the middle value in sorted order, or the mean of the two middle values.

    Raise ValueError if the list is empty.
    """
    if not values:
        raise ValueError("Cannot calculate median of an empty list")
    return median(values)
