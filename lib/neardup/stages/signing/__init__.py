"""Other passes over every row's value: for stores, containment, weights and `sign`."""
