# Written by local:HuggingFaceTB/SmolLM2-1.7B-Instruct for aces generate.

from datetime import datetime


def is_leap_year(year: int) -> bool:
    """Return whether the year is a leap year in the Gregorian calendar."""
    return datetime.datetime(year, 2, 29).month == 2 and datetime.datetime(year, 2, 1).month != 2
