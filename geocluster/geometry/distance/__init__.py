"""The spaces: the ellipsoid, and distances that come from a function, a name or a matrix."""
