def median(samples):
    """The middle sample, or the mean of the middle two. No samples is a ValueError."""
    if not samples:
        raise ValueError("no samples")
    middle = len(samples) // 2
    return (samples[middle] + samples[~middle]) / 2
