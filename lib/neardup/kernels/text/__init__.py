"""From bytes of text to sets of shingles: normalisation, tokens, shingles and their weights."""
