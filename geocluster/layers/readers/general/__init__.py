"""The general route: formats with no reader of our own, which GDAL reads in a process of its own."""
