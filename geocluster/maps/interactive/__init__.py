"""Pan-and-zoom maps. Python projects and styles every layer, and the scripts in `browser/` only show them."""
