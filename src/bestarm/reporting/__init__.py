"""Results as terminal text, notebook tables, charts and pages."""
