"""Near-duplicate search in one process, on the kernels that the Spark jobs use. Nothing here needs Spark."""
