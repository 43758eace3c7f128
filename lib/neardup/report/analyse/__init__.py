"""The Spark jobs of a report, which reduce a result to bounded findings."""
