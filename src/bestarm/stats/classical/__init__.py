"""Textbook tests, intervals and power for one look at a finished test."""
