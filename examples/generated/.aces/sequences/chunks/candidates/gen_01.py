# Written by local:HuggingFaceTB/SmolLM2-1.7B-Instruct for aces generate.

def chunks(items: list, size: int) -> list[list]:
    """Split items into consecutive lists of the given size. The last may be shorter.

    >>> chunks([1, 2, 3], 2)
    [[1, 2], [3]]
    """
    if size <= 0:
        raise ValueError("Size must be greater than zero")
    return [items[i:i+size] for i in range(0, len(items), size)]
