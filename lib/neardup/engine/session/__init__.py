"""The SparkSession of a command. Start at choose.py."""
