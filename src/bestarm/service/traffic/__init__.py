"""Assignments and conversions, many requests in one transaction. Start at `dispatching`."""
