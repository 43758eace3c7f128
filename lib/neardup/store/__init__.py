"""Stores for scheduled runs: immutable Parquet segments, and one small manifest a commit. See docs/stores.md."""
