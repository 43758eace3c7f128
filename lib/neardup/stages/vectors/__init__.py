"""The bucket stage for vectors and bit strings, which send compact codes in place of band keys."""
