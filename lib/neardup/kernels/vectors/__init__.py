"""Searches among vectors and bit strings, whose buckets are too crowded to list."""
