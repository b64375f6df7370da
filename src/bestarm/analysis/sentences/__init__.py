"""The verdict in plain words. Start at `verdict.verdict_text`."""
