"""Open an input as the `Rows` that a metric needs, or so that it compares with other rows."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from geocluster.clustering.matrices import is_array_file, read_matrix
from geocluster.clustering.rows import Kind, Reading, Rows, is_path, named_columns
from geocluster.errors import InputError, option
from geocluster.geometry.columns import list_names, matching_columns
from geocluster.geometry.coordinates import is_frame, is_geo_object, refuse_partitioned
from geocluster.geometry.crs import from_lonlat
from geocluster.geometry.metrics import is_geographic
from geocluster.geometry.tables import FrameColumns, NoLocationsError
from geocluster.layers import Layer, open_layer
from geocluster.layers.arrow_tables import is_arrow_table, rereadable, table_contents
from geocluster.layers.contents import Contents, Request
from geocluster.layers.reading import read_file
from geocluster.notices import notice


def open_rows(
    data: Any, reading: Reading, metric: Any, *, method: str | None = None, matrix: Any = None
) -> Rows:
    """Open the input. A function as `metric` gets places if the input has them, else plain numbers."""
    refuse_partitioned(data, "cluster()")
    if metric == "precomputed":
        return _open_with_matrix(data, reading, matrix)
    if metric == "hamming" and method == "kmedoids":
        return _open_categories(data, reading)
    if is_geographic(metric, data, reading.order) and not (callable(metric) and reading.columns):
        return _open_places(data, reading)
    numbers = _open_numbers(data, reading)
    return _open_places(data, reading) if callable(metric) and numbers.layer.crs is not None else numbers


def leave_out(rows: Rows, data: Any, names: Sequence[Any]) -> Rows:
    """Where nothing says which columns to compare, take all but those that have another use."""
    if rows.kind not in (Kind.NUMBERS, Kind.CATEGORIES) or rows.reading.columns:
        return rows
    if rows.kind is Kind.NUMBERS and rows.layer.contents().features is not None:
        return rows
    spare = {found for name in names for found in matching_columns(rows.axis_names, str(name))}
    kept = [name for name in rows.axis_names if name not in spare]
    if spare and kept:
        reopen = _open_numbers if rows.kind is Kind.NUMBERS else _open_categories
        rows = reopen(data, replace(rows.reading, columns=kept))
    if is_path(data):
        notice(f"Rows are compared by {list_names(rows.axis_names)}. To use others, set {option('columns')}.")
    return rows


def open_alike(rows: Rows, data: Any, reading: Reading) -> Rows:
    """Open other rows, such as sites or new arrivals, with the same columns and CRS as `rows`."""
    if rows.kind is Kind.MATRIX:
        raise InputError("A fit from a matrix has no coordinates to compare other rows with.")
    if rows.kind is Kind.PLACE:
        return _open_places(data, reading)
    data = rereadable(data)
    has_names = is_frame(data) or is_arrow_table(data) or is_path(data)
    by_name = reading.columns is None and rows.layer.crs is None and has_names
    if by_name and set(rows.axis_names) <= set(_open_table(data, reading).column_names):
        reading = replace(reading, columns=rows.axis_names)
    other = (_open_categories if rows.kind is Kind.CATEGORIES else _open_numbers)(data, reading)
    if other.values.shape[1] != rows.values.shape[1]:
        raise InputError(
            f"These rows have {other.values.shape[1]} columns to compare, but the others have "
            f"{rows.values.shape[1]}: {list_names(rows.axis_names)}."
        )
    if rows.layer.crs is None or other.layer.crs in (None, rows.layer.crs):
        return other
    assert other.lonlat is not None
    xy = from_lonlat(other.lonlat[:, 0], other.lonlat[:, 1], rows.layer.crs)
    return replace(other, values=np.column_stack(xy))


def _open_places(data: Any, reading: Reading) -> Rows:
    layer = reading.open(data, planar=False)
    return Rows(layer, Kind.PLACE, layer.coordinates, reading)


def _open_numbers(data: Any, reading: Reading) -> Rows:
    layer = reading.open(data, planar=True)
    return Rows(layer, Kind.NUMBERS, layer.coordinates, reading)


def _open_categories(data: Any, reading: Reading) -> Rows:
    layer = _open_table(data, reading)
    if not (names := named_columns(layer, reading) or layer.column_names):
        raise InputError("The input has no columns of categories.")
    values = np.column_stack([layer.values(name).astype(object) for name in names])
    return Rows(layer, Kind.CATEGORIES, values, reading)


def _open_with_matrix(data: Any, reading: Reading, matrix: Any) -> Rows:
    """With `matrix`, `data` is the layer that it describes. Without, `data` is the matrix."""
    values = read_matrix(data if matrix is None else matrix, reading.encoding)
    if matrix is not None:
        try:
            layer = reading.open(data, planar=False)
        except NoLocationsError:
            layer = _open_table(data, reading)
    elif is_frame(data) or is_arrow_table(data) or (is_path(data) and not is_array_file(data)):
        layer = _open_table(data, reading)
    else:
        layer = _open_table({"row": range(values.shape[0])}, reading)
    if values.shape != (len(layer), len(layer)):
        hint = f" To cluster a layer by a matrix, set {option('matrix')}." if matrix is None else ""
        raise InputError(
            f"The matrix must be square, with a row and a column for each of the {len(layer):,} rows, but "
            f"its shape is {values.shape}.{hint}"
        )
    return Rows(layer, Kind.MATRIX, values, reading)


def _open_table(data: Any, reading: Reading) -> Layer:
    """A layer for its attributes alone, which needn't hold a location or even a number."""
    if is_path(data):
        request = Request(reading.layer, reading.encoding, crs_is_given=True)
        contents, frame = read_file(os.fspath(data), request), None
    elif is_arrow_table(data):
        contents, frame = table_contents(data), None
    elif is_geo_object(data):
        return replace(open_layer(data, planar=True), coordinates=np.zeros((len(data), 1)), crs=None)
    else:
        import pandas as pd

        contents, frame = Contents({}, len(table := pd.DataFrame(data))), FrameColumns(table)
    if len(contents) == 0:
        raise InputError("The input has no rows.")
    on_earth = contents.features is not None and contents.features.crs is not None
    return Layer(np.zeros((len(contents), 1)), True, None, replace(contents, on_earth=on_earth), frame)
