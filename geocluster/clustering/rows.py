"""A layer's rows in the form that an estimator takes: places, numbers, categories or a matrix."""

import os
from dataclasses import dataclass, fields
from enum import Enum, auto
from functools import cached_property
from typing import Any

import numpy as np

from geocluster.arrays import Bools, Floats, Ints
from geocluster.geometry.columns import find_column
from geocluster.layers import Layer, open_layer


class Kind(Enum):
    """What a row is to the estimator."""

    PLACE = auto()
    NUMBERS = auto()
    CATEGORIES = auto()
    MATRIX = auto()


@dataclass(frozen=True)
class Reading:
    """What the user said about how to read an input."""

    order: str | None = None
    lat: str | None = None
    lon: str | None = None
    crs: Any = None
    layer: str | None = None
    encoding: str | None = None
    columns: Any = None
    keep_zeros: bool = False

    @classmethod
    def split(cls, options: dict[str, Any]) -> tuple["Reading", dict[str, Any]]:
        """Take the options that are about reading, and return the others too."""
        own = {field.name for field in fields(cls)}
        reading = cls(**{name: value for name, value in options.items() if name in own})
        return reading, {name: value for name, value in options.items() if name not in own}

    def open(self, data: Any, *, planar: bool) -> Layer:
        """Open `data` with these options."""
        return open_layer(data, planar=planar, **vars(self))


@dataclass(frozen=True, eq=False)
class Rows:
    """A layer, and its `values` for the estimator. Places are (lon, lat)."""

    layer: Layer
    kind: Kind
    values: Any
    reading: Reading

    def __len__(self) -> int:
        return len(self.layer)

    @cached_property
    def located(self) -> Bools:
        """Which rows can be clustered."""
        return ~np.isnan(self.layer.coordinates[:, 0])

    @cached_property
    def axis_names(self) -> list[str]:
        """A name for each column of `values`."""
        if self.kind in (Kind.PLACE, Kind.MATRIX):
            return ["lon", "lat"] if self.kind is Kind.PLACE else []
        if named := named_columns(self.layer, self.reading):
            return named
        if self.kind is Kind.CATEGORIES:
            return self.layer.column_names
        names = list(self.layer.contents().location_columns)
        return names if len(names) == self.values.shape[1] else ["x", "y"]

    @cached_property
    def lonlat(self) -> Floats | None:
        """Where each row is on the Earth, if it is anywhere. Rows clustered by their attributes can be."""
        if self.layer.crs is not None:
            return self.layer.to_lonlat(self.layer.coordinates)
        contents = self.layer.contents()
        if contents.features is None or not contents.on_earth:
            return None
        return np.column_stack(contents.features.lonlat())

    @property
    def on_local_grid(self) -> bool:
        """Whether the values are the x and y of geometry that is nowhere on the Earth."""
        is_geometry = self.kind is Kind.NUMBERS and not self.reading.columns and self.lonlat is None
        return is_geometry and self.layer.contents().features is not None

    def take(self, members: Ints | slice) -> Any:
        """The values of some rows."""
        return self.values if isinstance(members, slice) else self.values[members]


def is_path(data: Any) -> bool:
    """Whether `data` names a file."""
    return isinstance(data, str | os.PathLike)


def named_columns(layer: Layer, reading: Reading) -> list[str]:
    """The layer's own spelling of `reading.columns`."""
    named = [reading.columns] if isinstance(reading.columns, str) else reading.columns or ()
    return [find_column(layer.column_names, name) for name in named]
