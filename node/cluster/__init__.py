"""Several listeners and workers as one node."""
