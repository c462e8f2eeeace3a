"""Example data."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

_POLAR_LONGITUDES = (-135, -45, 45, 135)
_SIXTEEN_POINTS = {
    "South Pole": [(-85, lon) for lon in _POLAR_LONGITUDES],
    "North Pole": [(85, lon) for lon in _POLAR_LONGITUDES],
    "Greenwich": [(lat, lon) for lat in (-10, 10) for lon in (-10, 10)],
    "Antimeridian": [(lat, lon) for lat in (-10, 10) for lon in (-170, 170)],
}


def sixteen_points() -> "GeoDataFrame":
    """Four points around each pole, around (0, 0) and around (0, 180), as a GeoDataFrame.

    Its columns are `group` (the right answer), `lat` and `lon`. k-means on raw degrees can't find the groups.

    >>> sixteen_points().groupby("group").size().tolist()
    [4, 4, 4, 4]
    """
    import geopandas

    rows = [
        (group, float(lat), float(lon)) for group, places in _SIXTEEN_POINTS.items() for lat, lon in places
    ]
    group, lat, lon = zip(*rows, strict=True)
    points = geopandas.points_from_xy(lon, lat, crs=4326)
    return geopandas.GeoDataFrame({"group": group, "lat": lat, "lon": lon}, geometry=points)
