"""GeoPackage, FlatGeobuf and shapefiles, which are written through GDAL."""
