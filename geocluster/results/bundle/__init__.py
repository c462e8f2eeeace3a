"""A result as one GeoPackage that QGIS opens styled, and that loads again with no fitting."""
