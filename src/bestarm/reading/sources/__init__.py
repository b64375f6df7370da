"""Bytes, files or a frame → tables. Nothing here knows what a column means."""
