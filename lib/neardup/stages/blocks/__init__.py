"""What the blocks of a run hold, and how the rows that a node stands for are found in them."""
