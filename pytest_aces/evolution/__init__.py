"""The BACE loop."""
