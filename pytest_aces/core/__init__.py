"""Plain types that every layer shares, reading Python, asking git, and storage."""
