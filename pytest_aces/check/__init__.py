"""Tell whether a green branch deserves to be believed. ``steps`` has the order."""
