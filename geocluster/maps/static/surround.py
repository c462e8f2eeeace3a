from geocluster.maps.static.elements import draw_basemap, draw_scale_bar  # noqa: F401
