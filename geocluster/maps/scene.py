"""What a map shows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from pyproj import Geod

from geocluster.arrays import Floats, Ints
from geocluster.errors import InputError
from geocluster.shapes.hull import as_lonlat
from geocluster.sphere.parts import Geometries

_EARTH_RADIUS_M = 6_378_137.0


@dataclass(frozen=True, eq=False)
class Scene:
    """Clustered points, as plain arrays.

    Attributes:
        coordinates: (n, 2) longitudes and latitudes; NaN, or off the globe, where a row has no location.
        labels: each row's cluster, from 0; negative for noise.
        centers: (k, 2); row i is the centre of cluster i, or NaN if it has none.
        weights: each row's weight, for ``size_by_weight``.
        shapes: each row's line or polygon in EPSG:4326, drawn in place of its point.
        geod: the ellipsoid that distances are measured on.
        planar: the data isn't geographic, and its first two columns are drawn as an ordinary scatter.
        attributes: columns for the interactive map's tooltips, a row for each point.
        title: the title, unless the `title` option gives another.
        names: what to call each cluster, if not by its number.
        weight_name: what the weights measure, for the legend.
        tooltip_columns: which of the `attributes` go into the page unasked; by default all of them.
    """

    coordinates: Floats
    labels: Ints
    centers: Floats
    weights: Floats | None = None
    shapes: Geometries | None = None
    geod: Geod = field(default_factory=lambda: Geod(ellps="WGS84"))
    planar: bool = False
    attributes: pd.DataFrame | None = None
    title: str | None = None
    names: Sequence[str] | None = None
    weight_name: str = "Weight"
    tooltip_columns: Sequence[str] | None = None

    def __post_init__(self) -> None:
        coordinates, labels = self.as_pairs(self.coordinates), np.asarray(self.labels, dtype=np.int64)
        centers = self.as_pairs(self.centers)
        absent = np.full((max(0, labels.max(initial=-1) + 1 - len(centers)), 2), np.nan)
        tidy = {"coordinates": coordinates, "labels": labels, "centers": np.vstack([centers, absent])}
        if self.weights is not None:
            tidy["weights"] = np.asarray(self.weights, dtype=np.float64)
        if self.shapes is not None:
            tidy["shapes"] = np.asarray(self.shapes, dtype=object)
        for name, value in tidy.items():
            object.__setattr__(self, name, value)
        for name in ("labels", "weights", "shapes", "attributes"):
            column = getattr(self, name)
            if column is not None and len(column) != len(coordinates):
                raise InputError(f"There are {len(coordinates):,} points but {len(column):,} {name}.")
        if not len(self.located):
            raise InputError("No row has a location, so there is nothing to map.")

    def as_pairs(self, rows: Floats) -> Floats:
        """The two columns that are drawn. Data with one column lies along the x axis."""
        rows = np.asarray(rows, dtype=np.float64)
        if not rows.size:
            return np.empty((0, 2))
        x, y = rows[:, 0], rows[:, 1] if rows.shape[1] > 1 else np.zeros(len(rows))
        return np.column_stack([x, y]) if self.planar else as_lonlat(x, y)

    @cached_property
    def located(self) -> Ints:
        """The rows that have a location."""
        return np.flatnonzero(np.isfinite(self.coordinates[:, 0] + self.coordinates[:, 1]))

    @cached_property
    def centered(self) -> Ints:
        """The clusters that have a centre."""
        return np.flatnonzero(np.isfinite(self.centers).all(axis=1))

    @cached_property
    def sizes(self) -> Ints:
        """How many located rows each cluster has."""
        labels = self.labels[self.located]
        return np.bincount(labels[labels >= 0], minlength=len(self.centers))

    @property
    def n_noise(self) -> int:
        """How many located rows are in no cluster."""
        return len(self.located) - int(self.sizes.sum())

    @property
    def on_earth(self) -> bool:
        """Whether the Earth's coasts belong under these points."""
        return not self.planar and abs(self.geod.a / _EARTH_RADIUS_M - 1) < 0.01

    def name(self, cluster: int | np.integer) -> str:
        """What the map calls a cluster."""
        return str(cluster if self.names is None else self.names[int(cluster)])
