# Written by local:HuggingFaceTB/SmolLM2-1.7B-Instruct for aces generate.

def unique(items: list) -> list:
    """Return the items without repeats, in the order in which they first appear."""
    seen = set()
    return [x for x in items if not (x in seen or seen.add(x))]
