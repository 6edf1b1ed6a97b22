"""Measure how strict each check of a test is, by handing it wrong values as it runs."""
