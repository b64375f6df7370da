"""Table and Spec → a row per unit → Tally, inside the engine that holds the rows."""
