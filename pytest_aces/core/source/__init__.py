"""Read and edit Python files, and ask git. Knows nothing of pytest or of outcomes."""
