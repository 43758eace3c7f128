"""From band keys to buckets, from buckets to verified links, and from links to verdicts."""
