"""SQL expressions: parsed into a small tree, and built as the frame's own. None is run as text."""
