"""KML and GPX, and the XML parsing that they share."""
