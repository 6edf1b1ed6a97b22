# Written by local:HuggingFaceTB/SmolLM2-1.7B-Instruct for aces generate.

def is_leap_year(year: int) -> bool:
    """Return whether the year is a leap year in the Gregorian calendar."""
    if year % 4 != 0:
        return False
    elif year % 100 != 0:
        return True
    elif year % 400 != 0:
        return False
    else:
        return True
