"""k-medoids, whose centres are rows of the input."""
