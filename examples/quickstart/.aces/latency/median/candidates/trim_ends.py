def median(samples):
    """The middle sample, or the mean of the middle two. No samples is a ValueError."""
    if not samples:
        raise ValueError("no samples")
    rest = sorted(samples)
    while len(rest) > 2:
        rest = rest[1:-1]
    return rest[0] if len(rest) == 1 else sum(rest) / 2
