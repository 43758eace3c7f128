"""The jobs as functions on DataFrames, in the caller's SparkSession."""
