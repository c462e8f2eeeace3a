"""The rows of a layer, which also have their places, their shapes and the values that a metric compares."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from geocluster.algorithms.rows import Rows
from geocluster.arrays import Bools, Floats, Ints
from geocluster.columns.values import read_values
from geocluster.coordinates.features import Features
from geocluster.coordinates.tables.columns import find_column
from geocluster.coordinates.world_map import shapes_on_world_map
from geocluster.keywords import Reading
from geocluster.layers import Layer


@dataclass(frozen=True, eq=False)
class LayerRows(Rows):
    """A metric compares the rows' `values` if they have any, and else their `places`."""

    layer: Layer
    reading: Reading
    values: np.ndarray | None = None  # These are floats, or objects for categories.
    value_names: list[str] = field(default_factory=list)
    weight_name: str | None = None
    covers_others: Bools | None = None  # Such a polygon, as a town over its own tracts, is left out.
    nodata: Any = None  # This is the option, which applies to every column of quantities.

    def __len__(self) -> int:
        return len(self.layer)

    @cached_property
    def located(self) -> Bools:
        """Which rows have coordinates to compare."""
        return ~np.isnan(self.layer.coordinates[:, 0])

    @cached_property
    def left_out(self) -> dict[str, Bools]:
        """The located rows that can't be clustered, by reason. A row has only one."""
        reasons = {
            "missing values": self.located & self.incomplete(len(self)),
            "covers others": self.covers_others,
        }
        return {reason: rows for reason, rows in reasons.items() if rows is not None and rows.any()}

    @cached_property
    def complete(self) -> Bools:
        """Which rows can be clustered."""
        return np.logical_and.reduce([self.located, *(~rows for rows in self.left_out.values())])

    def quantities(self, column: str) -> Floats:
        """A column as floats, with NaN for an empty cell, a no-data code or a stray word."""
        name = find_column(self.layer.column_names, column)
        return np.array(read_values(self.layer.column(name), name, self.layer.decimal_mark, self.nodata))

    @cached_property
    def places(self) -> Floats | None:
        """Each row's (lon, lat), if the rows are anywhere on the Earth. It is NaN for one that isn't."""
        if self.layer.crs is not None:
            return self.layer.to_lonlat(self.layer.coordinates)
        features = self.layer.features
        return None if features is None or not features.on_earth else np.column_stack(features.lonlat())

    @cached_property
    def shapes(self) -> np.ndarray | None:
        """The rows' lines and polygons in EPSG:4326. A row with no location has none, whatever it holds."""
        features = None if self.places is None else self.layer.features
        if features is None or features.xy is not None:
            return None
        shapes = np.where(self.located, features.placed_only().shapes, np.array(None))
        return shapes_on_world_map(
            Features(features.crs, shapes=shapes, spherical_edges=features.spherical_edges)
        )

    @property
    def compares_places(self) -> bool:
        """Whether a metric is given the places."""
        return self.values is None and not self.layer.planar

    @property
    def compares_numbers(self) -> bool:
        """Whether a metric is given plain numbers. They may be the x and y of the rows' geometry."""
        return self.values is not None and self.values.dtype != object

    @property
    def compares_geometry(self) -> bool:
        """Whether those numbers are the geometry's own x and y."""
        return self.compares_numbers and self.layer.features is not None and not self.layer.compared_columns

    def compared(self, members: Ints | slice = slice(None), order: str | None = None) -> np.ndarray:
        """What a metric is given for some rows. Places are (lon, lat) unless `order` says otherwise."""
        values = (self.layer.coordinates if self.values is None else self.values)[members]
        return values[:, ::-1] if self.compares_places and order == "latlon" else values
