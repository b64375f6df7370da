"""Tests that add up the probabilities of all possible tables."""
