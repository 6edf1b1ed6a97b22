class Cart:
    def __init__(self) -> None:
        self.lines: list[tuple[int, int]] = []

    def add(self, cents: int, quantity: int = 1) -> None:
        """Append (cents, quantity) to self.lines."""
        self.lines.append((cents, quantity))

    def total(self) -> int:
        """Return the sum of cents times quantity over all lines."""
        return sum(cents * quantity for cents, quantity in self.lines)
