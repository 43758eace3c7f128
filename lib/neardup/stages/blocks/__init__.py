"""What the blocks of a run hold, how signed rows are packed into them, and how rows come out again."""
