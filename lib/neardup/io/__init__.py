"""Reading input, reaching file systems and publishing results."""
