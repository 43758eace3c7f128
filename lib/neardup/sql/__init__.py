"""Spark expressions that several layers share, and the analysis of the SQL that users give."""
