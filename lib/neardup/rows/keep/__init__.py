"""The keep order: from the terms of --keep to sort keys."""
