"""How we use Spark. All that differs between Spark 3.5, Spark 4 and Spark Connect is in this package."""
