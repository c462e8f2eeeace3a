"""How kernels are compiled and cached, and the small ones that methods share."""
