"""A language server that shows saved results. It never runs the user's code in its own process."""
