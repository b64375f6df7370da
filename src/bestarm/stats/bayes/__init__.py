"""Posteriors, and the chance that each arm is the best."""
