"""Pan-and-zoom maps. Only `document` can be imported without Bokeh."""
