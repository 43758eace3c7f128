"""Loops over Arrow and numpy buffers, compiled by numba. Nothing here knows of Spark."""
