from geocluster.maps.figures import figure_bytes, offscreen_figure  # noqa: F401
