"""The formats that GDAL reads for us, and the checks that keep it to the one local file."""
