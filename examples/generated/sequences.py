def unique(items: list) -> list:
    """Return the items without repeats, in the order in which they first appear."""
    raise NotImplementedError


def chunks(items: list, size: int) -> list[list]:
    """Split items into consecutive lists of the given size. The last may be shorter.

    >>> chunks([1, 2, 3], 2)
    [[1, 2], [3]]
    """
    raise NotImplementedError
