def is_leap_year(year: int) -> bool:
    """Return whether the year is a leap year in the Gregorian calendar."""
    return year % 4 == 0
