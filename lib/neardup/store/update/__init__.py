"""Adding a batch to a store, or deleting rows from it. Start at batches.py."""
