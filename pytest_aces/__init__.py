"""Rank implementations of a function, and find the tests that are probably wrong.

Workers import this package before pytest starts, hence PYTEST_DONT_REWRITE.
"""
