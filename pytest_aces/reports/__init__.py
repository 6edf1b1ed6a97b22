"""Every way of showing a result. Knows nothing of execution."""
