"""What the methods for vectors and bit strings share."""
