# Written by local:HuggingFaceTB/SmolLM2-1.7B-Instruct for aces generate.

def median(values: list[float]) -> float:
    """Return the middle value in sorted order, or the mean of the two middle values.

    Raise ValueError if the list is empty.
    """
    if len(values) == 0:
        raise ValueError("Cannot calculate median of an empty list")
    sorted_values = sorted(values)
    mid = len(sorted_values) // 2
    return sorted_values[mid] if len(sorted_values) % 2 else (sorted_values[mid - 1] + sorted_values[mid]) / 2
