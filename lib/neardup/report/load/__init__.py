"""Opens a result and its inputs, and checks that the inputs have not changed."""
