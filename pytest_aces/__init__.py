"""Rank implementations of a function, and find the tests that are probably wrong."""
