def median(samples):
    """The middle sample, or the mean of the middle two. No samples is a ValueError."""
    if not samples:
        raise ValueError("no samples")
    ordered = sorted(samples)
    middle = len(ordered) // 2
    return (ordered[middle] + ordered[~middle]) // 2
