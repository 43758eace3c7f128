"""Buckets that are too large for the self-join, or for one task. None of this changes a result."""
