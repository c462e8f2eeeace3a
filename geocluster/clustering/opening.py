"""Open an input as the `Rows` that a method needs, or so that it compares with other rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from geocluster.arrays import Floats
from geocluster.clustering.matrices import is_array_file, read_matrix
from geocluster.clustering.rows import Rows
from geocluster.coordinates.crs import from_lonlat
from geocluster.coordinates.inputs import is_bare, is_path, refuse_partitioned
from geocluster.coordinates.tables.columns import find_column, list_names, matching_columns
from geocluster.coordinates.tables.locating import NoLocationsError
from geocluster.errors import ROWS, InputError, concerning, name_rows, option, prefixed
from geocluster.geometry.metrics import is_geographic
from geocluster.geometry.weights import read_weights
from geocluster.keywords import Reading
from geocluster.layers.arrow_tables import rereadable
from geocluster.layers.opening import open_layer, open_table
from geocluster.methods import Method
from geocluster.notices import notice


def open_rows(data: Any, reading: Reading, method: Method, matrix: Any = None) -> Rows:
    """Open the input. A function as the metric gets places if the input has them, else plain numbers."""
    refuse_partitioned(data, "cluster()")
    metric = method.metric
    if metric == "precomputed":
        return _open_with_matrix(data, reading, matrix)
    if metric == "hamming" and method.matrix_of == "distances":
        return _open_categories(data, reading)
    if is_geographic(metric, data, reading.get("order")) and not (
        callable(metric) and reading.get("columns")
    ):
        return Rows(open_layer(data, **reading), reading)
    numbers = _open_numbers(data, reading)
    is_placed = callable(metric) and numbers.layer.crs is not None
    return Rows(open_layer(data, **reading), reading) if is_placed else numbers


def leave_out(rows: Rows, data: Any, names: Sequence[Any]) -> Rows:
    """Where nothing says which columns to compare, take all but those that have another use."""
    if rows.attributes is None or rows.reading.get("columns") or rows.compares_geometry:
        return rows
    spare = {found for name in names for found in matching_columns(rows.attribute_names, str(name))}
    if spare and (kept := [name for name in rows.attribute_names if name not in spare]):
        rows = _open_attributes_like(rows, data, {**rows.reading, "columns": kept})
    if is_path(data):
        notice(
            f"Rows are compared by {list_names(rows.attribute_names)}. "
            f"To use others, set {option('columns')}."
        )
    return rows


def with_weights(rows: Rows, weight: Any) -> Rows:
    """Give each row a weight, from a column's name or from values. A row with no location needs none."""
    if weight is None:
        return rows
    if np.ndim(weight) > 0:
        return replace(rows, weights=_checked_weights(rows, weight))
    name, values = find_column(rows.layer.column_names, weight), rows.layer.numbers(weight)
    with prefixed(f"In column {weight!r}", "weight"):
        return replace(rows, weights=_checked_weights(rows, values), weight_name=name)


def notice_unlocated(rows: Rows) -> None:
    """Count the rows that have no location."""
    if not rows.located.all():
        notice(f"No location, and so no cluster, in {name_rows(np.flatnonzero(~rows.located))}.")


def open_alike(rows: Rows, data: Any, reading: Reading) -> Rows:
    """Open other rows, such as sites or new arrivals, with the same columns and CRS as `rows`."""
    if rows.costs is not None:
        raise InputError("A fit from a matrix has no coordinates to compare other rows with.")
    if rows.attributes is None:
        return Rows(open_layer(data, **reading), reading)
    data = rereadable(data)
    by_name = not (reading.get("columns") or rows.layer.crs or is_bare(data))
    if by_name and set(rows.attribute_names) <= set(open_table(data, locate=False, **reading).column_names):
        reading = {**reading, "columns": rows.attribute_names}
    other = _open_attributes_like(rows, data, reading)
    if len(other.attribute_names) != len(rows.attribute_names):
        raise InputError(
            f"These rows have {len(other.attribute_names)} columns to compare, but the others have "
            f"{len(rows.attribute_names)}: {list_names(rows.attribute_names)}."
        )
    if rows.layer.crs is None or other.layer.crs in (None, rows.layer.crs) or other.places is None:
        return other
    x, y = from_lonlat(other.places[:, 0], other.places[:, 1], rows.layer.crs)
    return replace(other, attributes=np.column_stack([x, y]))


def open_sites(rows: Rows, sites: Any, keyword: str, *, allow_missing: bool = False) -> Rows:
    """Open the centres given for the option `keyword`, so that they compare with `rows`."""
    own = Reading(order=rows.reading.get("order"), keep_zeros=True)
    with concerning(keyword):
        if is_bare(sites):
            own["crs"] = rows.reading.get("crs")
        try:
            found = open_alike(rows, sites, own)
        except InputError:
            if is_bare(sites):
                raise
            # Only a layer that doesn't say where its rows are is read with the input's options.
            found = open_alike(rows, sites, {**rows.reading, "layer": None, "keep_zeros": True})
        if not (allow_missing or found.located.all()):
            raise InputError(f"there is no location in {ROWS}.", rows=np.flatnonzero(~found.located))
    return found


def _checked_weights(rows: Rows, values: Any) -> Floats:
    if np.shape(values) == (len(rows),) and not rows.located.all():
        is_series = hasattr(values, "where")
        values = values.where(rows.located, 0) if is_series else np.ma.where(rows.located, values, 0)
    return read_weights(values, len(rows))


def _open_attributes_like(rows: Rows, data: Any, reading: Reading) -> Rows:
    return (_open_numbers if rows.compares_numbers else _open_categories)(data, reading)


def _open_numbers(data: Any, reading: Reading) -> Rows:
    layer = open_layer(data, planar=True, **reading)
    return Rows(layer, reading, layer.coordinates, layer.axis_names)


def _open_categories(data: Any, reading: Reading) -> Rows:
    layer = open_table(data, **reading)
    if not (names := [*layer.compared_columns] or layer.column_names):
        raise InputError("The input has no columns of categories.")
    return Rows(layer, reading, np.column_stack([layer.values(name).astype(object) for name in names]), names)


def _open_with_matrix(data: Any, reading: Reading, matrix: Any) -> Rows:
    """With `matrix`, `data` is the layer that it describes. Without, `data` is the matrix."""
    costs = read_matrix(data if matrix is None else matrix, reading.get("encoding"))
    if matrix is not None:
        try:
            layer = open_layer(data, **reading)
        except NoLocationsError:
            layer = open_table(data, locate=False, **reading)
    else:
        has_columns = not (is_bare(data) or (is_path(data) and is_array_file(data)))
        layer = open_table(data if has_columns else {"row": range(costs.shape[0])}, locate=False, **reading)
    if costs.shape != (len(layer), len(layer)):
        hint = f" To cluster a layer by a matrix, set {option('matrix')}." if matrix is None else ""
        raise InputError(
            f"The matrix must be square, with a row and a column for each of the {len(layer):,} rows, but "
            f"its shape is {costs.shape}.{hint}"
        )
    return Rows(layer, reading, costs=costs)
