"""The bundled land, lakes and borders.

Made with Natural Earth (naturalearthdata.com), which is in the public domain.
``scripts/pack_basemap.py`` writes the archive.
"""

from functools import cache
from pathlib import Path
from typing import Literal

import numpy as np
import shapely

from geocluster.sphere.parts import Geometries

ARCHIVE = Path(__file__).with_name("natural_earth.npz")
STEPS_PER_DEGREE = 10_000

Detail = Literal["coarse", "medium", "fine"]


@cache
def natural_earth(theme: Literal["land", "lakes", "borders"], detail: Detail) -> Geometries:
    """Single polygons (lines, for borders) in EPSG:4326. "fine" is 1:10m and "medium" is 1:50m."""
    kind, depth = (
        (shapely.GeometryType.LINESTRING, 1) if theme == "borders" else (shapely.GeometryType.POLYGON, 2)
    )
    with np.load(ARCHIVE) as archive:
        coordinates = archive[f"{theme}_{detail}_steps"].cumsum(axis=1).T / STEPS_PER_DEGREE
        coordinates[coordinates[:, 1] < -89.99, 1] = -90  # The source stops just short, leaving a pinhole.
        offsets = tuple(archive[f"{theme}_{detail}_offsets{level}"] for level in range(depth))
    return shapely.from_ragged_array(kind, np.ascontiguousarray(coordinates), offsets)
