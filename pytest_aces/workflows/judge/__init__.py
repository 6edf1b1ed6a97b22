"""``pytest --aces``: from pools and untrusted tests to a result. Start reading at ``pools``."""
