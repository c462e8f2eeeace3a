"""From columns, text, geometry and a CRS to checked longitudes and latitudes."""
