"""JSON and JSON Lines, read and rewritten without a change to any value."""
