def is_leap(year: int) -> bool:
    """Whether the year is a leap year in the Gregorian calendar."""
    return year % 4 == 0
