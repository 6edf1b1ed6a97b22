# Written by local:HuggingFaceTB/SmolLM2-1.7B-Instruct for aces generate.

from calendar import isleap


def is_leap_year(year: int) -> bool:
    """Return whether the year is a leap year in the Gregorian calendar."""
    return isleap(year)
