"""Which rows touch: polygons by their edges, and points by their Voronoi cells."""
