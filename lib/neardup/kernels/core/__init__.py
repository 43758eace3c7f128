"""What all kernels build on: compilation, ragged arrays, hash tables, Bloom filters and union-find."""
