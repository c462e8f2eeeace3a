"""Read roads from a layer of lines or an OpenStreetMap extract."""
