"""GeoJSON, lists of records, TopoJSON and Esri JSON."""
