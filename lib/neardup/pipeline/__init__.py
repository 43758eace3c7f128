"""The stages in order, with what is saved between them."""
