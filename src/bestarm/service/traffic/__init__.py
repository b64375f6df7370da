"""Assignments, events and aliases, many requests in one transaction. Start at `dispatching`."""
