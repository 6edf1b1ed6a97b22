# Written by local:HuggingFaceTB/SmolLM2-1.7B-Instruct for aces generate.

class Cart:
    def total(self) -> int:
        """Return the sum of cents times quantity over all lines."""
        return sum(cents * quantity for cents, quantity in self.lines)
