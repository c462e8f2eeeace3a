"""The bundled land, lakes, borders, countries, states, rivers and towns.

Made with Natural Earth (naturalearthdata.com), which is in the public domain.
``scripts/pack_basemap.py`` writes the archive.
"""

from functools import cache
from pathlib import Path
from typing import Any, Literal

import numpy as np
import shapely
from numpy.typing import NDArray

from geocluster.sphere.parts import Geometries

ARCHIVE = Path(__file__).with_name("natural_earth.npz")
STEPS_PER_DEGREE = 10_000

Detail = Literal["coarse", "medium", "fine"]
Theme = Literal["land", "lakes", "borders", "countries", "states", "rivers"]


@cache
def natural_earth(theme: Theme, detail: Detail = "fine") -> Geometries:
    """Single polygons or lines in EPSG:4326. "fine" is 1:10m; the first three themes also come at 1:50m."""
    name = f"{theme}_{detail}"
    with np.load(ARCHIVE) as archive:
        coordinates = archive[f"{name}_steps"].cumsum(axis=1).T / STEPS_PER_DEGREE
        offsets = tuple(archive[key] for key in sorted(archive) if key.startswith(f"{name}_offsets"))
    coordinates[coordinates[:, 1] < -89.99, 1] = -90  # The source stops just short, leaving a pinhole.
    kind = shapely.GeometryType.POLYGON if len(offsets) > 1 else shapely.GeometryType.LINESTRING
    return shapely.from_ragged_array(kind, np.ascontiguousarray(coordinates), offsets)


@cache
def attribute(theme: Theme | Literal["towns"], column: str) -> NDArray[Any]:
    """A column of a theme's table.

    Countries' polygons have a `country` and a `group` (a mainland with its near islands), and each country
    has a row of `names`. States and rivers have `widest_deg`, the widest map that should show them. Towns
    have `lonlat` and `names`, and the best known come first.
    """
    with np.load(ARCHIVE) as archive:
        return archive[f"{theme}_{column}"]
