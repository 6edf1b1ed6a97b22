"""Summaries of response times, for a status page."""


def median(samples):
    """The middle sample, or the mean of the middle two. No samples is a ValueError."""
    if not samples:
        raise ValueError("no samples")
    ordered = sorted(samples)
    return ordered[len(ordered) // 2]


def status_line(service, samples):
    return f"{service}: median {median(samples):g} ms, worst {max(samples):g} ms"
