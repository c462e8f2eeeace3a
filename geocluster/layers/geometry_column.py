"""A column of geometry beside the one that places the rows, such as a footprint beside an entrance."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import shapely
from pyproj import CRS

from geocluster.coordinates.features import Features
from geocluster.layers.column import Column

_DECIMAL_PLACES = 30  # This keeps every digit, and shapely trims those that a float doesn't need.


@dataclass(frozen=True)
class GeometryColumn(Column):
    """Well-known binary in a CRS of its own. A format with room for one geometry gets it as text."""

    crs: CRS | None = None
    spherical_edges: bool = False

    @classmethod
    def from_features(cls, features: Features) -> "GeometryColumn":
        """Hold `features` as a column."""
        return cls(features.wkb, crs=features.crs, spherical_edges=features.spherical_edges)

    @property
    def features(self) -> Features:
        """The geometry."""
        return Features(self.crs, wkb=self.values, spherical_edges=self.spherical_edges)

    def scalars(self) -> Column:
        """The column as plain text."""
        return Column(self.text())

    def text(self) -> pa.Array:
        """WKT after `SRID=3857;`, as PostGIS spells it. A CRS with no EPSG code gives way to WGS84."""
        features, code = self.features, None
        if self.crs is not None and (code := self.crs.to_epsg()) is None and not self.crs.is_engineering:
            features, code = features.in_wgs84(), 4326
        with np.errstate(invalid="ignore", over="ignore"):
            texts = shapely.to_wkt(features.shapes, rounding_precision=_DECIMAL_PLACES)
        prefix = "" if code is None else f"SRID={code};"
        return pa.array([text and prefix + text for text in texts], pa.large_string())
