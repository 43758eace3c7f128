"""Compiled loops over Arrow and numpy buffers. Nothing here knows of Spark."""
