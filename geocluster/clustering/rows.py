"""A layer's rows in the form that an estimator takes: places, numbers, categories or a matrix."""

import os
from dataclasses import dataclass, fields, replace
from enum import Enum, auto
from functools import cached_property
from typing import Any

import numpy as np

from geocluster.arrays import Bools, Floats, Ints
from geocluster.errors import InputError, option
from geocluster.geometry.columns import find_column
from geocluster.geometry.coordinates import is_frame, is_geo_object
from geocluster.geometry.crs import from_lonlat
from geocluster.geometry.metrics import is_geographic
from geocluster.geometry.tables import FrameColumns
from geocluster.layers import Layer, open_layer
from geocluster.layers.contents import Contents, Request
from geocluster.layers.reading import read_file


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
        if named := _named_columns(self.layer, self.reading):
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

    def take(self, members: Ints | slice) -> Any:
        """The values of some rows."""
        return self.values if isinstance(members, slice) else self.values[members]

    def open_more(self, data: Any, reading: Reading) -> "Rows":
        """Open other rows, such as sites or new arrivals, so that they compare with these."""
        if self.kind is Kind.MATRIX:
            raise InputError("A fit from a matrix has no coordinates to compare other rows with.")
        if self.kind is Kind.PLACE:
            return open_places(data, reading)
        if reading.columns is None and self.layer.crs is None and (is_frame(data) or is_path(data)):
            by_name = self.reading.columns or self.kind is Kind.CATEGORIES or not is_geo_object(data)
            if by_name and set(self.axis_names) <= set(_open_table(data, reading).column_names):
                reading = replace(reading, columns=self.axis_names)
        other = (
            _open_categories(data, reading) if self.kind is Kind.CATEGORIES else _open_numbers(data, reading)
        )
        if other.values.shape[1] != self.values.shape[1]:
            raise InputError(
                f"These rows have {other.values.shape[1]} columns of coordinates, but the clustered ones have "
                f"{self.values.shape[1]}. Name them with {option('columns')}."
            )
        if self.layer.crs is None or other.layer.crs in (None, self.layer.crs):
            return other
        assert other.lonlat is not None
        xy = np.column_stack(from_lonlat(other.lonlat[:, 0], other.lonlat[:, 1], self.layer.crs))
        return replace(other, values=xy)


def is_path(data: Any) -> bool:
    """Whether `data` names a file."""
    return isinstance(data, str | os.PathLike)


def open_rows(data: Any, reading: Reading, method: str, metric: Any, matrix: Any = None) -> Rows:
    """Open the input as `metric` needs it."""
    if metric == "precomputed":
        return _open_with_matrix(data, reading, matrix)
    if metric == "hamming" and method == "kmedoids":
        return _open_categories(data, reading)
    if is_geographic(metric, data, reading.order) and not (callable(metric) and reading.columns):
        return open_places(data, reading)
    numbers = _open_numbers(data, reading)
    return open_places(data, reading) if callable(metric) and numbers.layer.crs is not None else numbers


def open_places(data: Any, reading: Reading) -> Rows:
    """Open the input as places on the Earth."""
    layer = reading.open(data, planar=False)
    return Rows(layer, Kind.PLACE, layer.coordinates, reading)


def _open_numbers(data: Any, reading: Reading) -> Rows:
    layer = reading.open(data, planar=True)
    return Rows(layer, Kind.NUMBERS, layer.coordinates, reading)


def _open_categories(data: Any, reading: Reading) -> Rows:
    layer = _open_table(data, reading)
    names = _named_columns(layer, reading) or layer.column_names
    values = np.column_stack([layer.values(name).astype(object) for name in names])
    return Rows(layer, Kind.CATEGORIES, values, reading)


def _open_with_matrix(data: Any, reading: Reading, matrix: Any) -> Rows:
    """With `matrix`, `data` is the layer that it describes. Without, `data` is the matrix."""
    source = data if matrix is None else matrix
    values = _read_matrix(source, reading.encoding)
    if matrix is not None:
        layer = reading.open(data, planar=False)
    else:
        labelled = is_path(data) and not os.fspath(data).lower().endswith((".npy", ".npz"))
        layer = _open_table(data if labelled or is_frame(data) else {"row": range(values.shape[0])}, reading)
    if values.shape != (len(layer), len(layer)):
        raise InputError(
            f"The matrix must be square, with a row and a column for each of the {len(layer):,} rows, but "
            f"its shape is {values.shape}. To cluster a layer by a matrix, set {option('matrix')}."
        )
    return Rows(layer, Kind.MATRIX, values, reading)


def _read_matrix(source: Any, encoding: str | None) -> Any:
    from scipy import sparse

    suffix = os.fspath(source).lower()[-4:] if is_path(source) else None
    if suffix not in (None, ".npy", ".npz"):
        return open_layer(source, planar=True, encoding=encoding).coordinates
    try:
        if suffix is not None:
            source = np.load(source) if suffix == ".npy" else sparse.load_npz(source)
        return (
            sparse.csr_array(source) if sparse.issparse(source) else np.atleast_2d(np.asarray(source, float))
        )
    except (OSError, EOFError, TypeError, ValueError) as error:
        raise InputError(f"Can't read the matrix: {error}") from error


def _open_table(data: Any, reading: Reading) -> Layer:
    """A layer for its attributes alone, which needn't hold a location or even a number."""
    if is_path(data):
        request = Request(reading.layer, reading.encoding, crs_is_given=True)
        contents, frame = read_file(os.fspath(data), request), None
    elif is_geo_object(data):
        return replace(open_layer(data, planar=True), coordinates=np.zeros((len(data), 1)), crs=None)
    else:
        import pandas as pd

        contents, frame = Contents({}, len(table := pd.DataFrame(data))), FrameColumns(table)
    if len(contents) == 0:
        raise InputError("The input has no rows.")
    on_earth = contents.features is not None and contents.features.crs is not None
    return Layer(np.zeros((len(contents), 1)), True, None, replace(contents, on_earth=on_earth), frame)


def _named_columns(layer: Layer, reading: Reading) -> list[str]:
    named = [reading.columns] if isinstance(reading.columns, str) else reading.columns or ()
    return [find_column(layer.column_names, name) for name in named]
