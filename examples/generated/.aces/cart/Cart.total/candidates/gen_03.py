# Written by local:HuggingFaceTB/SmolLM2-1.7B-Instruct for aces generate.

class Cart:
    def total(self) -> int:
        """Return the sum of cents times quantity over all lines."""
        total_cents = 0
        for cents, quantity in self.lines:
            total_cents += cents * quantity
        return total_cents
