# Written by local:HuggingFaceTB/SmolLM2-1.7B-Instruct for aces generate.

def is_leap_year(year: int) -> bool:
    """Return whether the year is a leap year in the Gregorian calendar."""
    if not isinstance(year, int):
        raise TypeError("Year must be an integer.")
    if year < 1:
        raise ValueError("Year must be greater than zero.")
    return year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)
