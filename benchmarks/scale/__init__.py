"""Beyond one process, and beyond ten million events."""
