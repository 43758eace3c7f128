"""The kernels of `trim`: they find repeated windows of tokens, and turn them into cuts."""
