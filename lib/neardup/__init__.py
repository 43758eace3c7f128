"""Near-duplicate detection on PySpark, with every match checked exactly."""
