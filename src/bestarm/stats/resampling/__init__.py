"""Permutation tests, the bootstrap and random tables."""
