"""Charts as Vega-Lite specifications. `bestarm.charts` wraps them for Altair."""
