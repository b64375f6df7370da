"""Each package's results as blocks, in a module of the same name."""
