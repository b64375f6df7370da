"""What every layer shares: the spec, metrics, the tally, errors and small helpers."""
