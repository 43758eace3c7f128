"""The user's rows: from their columns to what the stages compare, and from verdicts back to kept rows."""
