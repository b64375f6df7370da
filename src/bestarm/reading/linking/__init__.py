"""Several tables, or a log, or SQL → one table that the other steps read. Start at `linked`."""
