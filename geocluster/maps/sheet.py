from geocluster.maps.content import MapContent as Sheet  # noqa: F401
