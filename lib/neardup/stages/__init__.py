"""DataFrame in, DataFrame out. No stage knows which method it serves."""
