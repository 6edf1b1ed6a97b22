# Written by local:HuggingFaceTB/SmolLM2-1.7B-Instruct for aces generate.

def unique(items: list) -> list:
    """Return the items without repeats, in the order in which they first appear."""
    seen = set()
    return [item for item in items if not (item in seen or seen.add(item))]
