"""`trim`: finds the passages that stand earlier in the input or in a reference. Start at search.py."""
