"""Publishing an OUTPUT folder, and writing kept/ in each format."""
