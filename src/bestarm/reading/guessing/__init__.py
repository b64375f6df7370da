"""Sample → Spec. Each file fills in one part, on evidence, or asks. See `evidence`."""
