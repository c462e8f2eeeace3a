"""CSV and workbooks, which hold neither geometry nor a CRS."""
