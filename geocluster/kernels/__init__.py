"""Small kernels that methods share."""
