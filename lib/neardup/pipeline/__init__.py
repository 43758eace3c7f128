"""The order of the stages for `dedup` and `match`, and what comes before and after them in every run."""
