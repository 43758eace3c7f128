"""`sync`: what a store lacks of SOURCE, and what TARGET lacks of the store."""
