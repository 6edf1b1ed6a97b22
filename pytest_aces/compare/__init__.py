"""Rank whole patches, by running the tests of each on all the others."""
