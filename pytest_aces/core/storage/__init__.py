"""The files that we keep: where they are, and how they are written and read back."""
