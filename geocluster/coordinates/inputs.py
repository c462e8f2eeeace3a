"""Tell what kind of data the user passed, and read checked longitudes and latitudes from it.

Arrays need numpy alone, so the modules for tables, shapes and CRSs are imported where they are used.
"""

import os
import sys
from typing import TYPE_CHECKING, Any

import numpy as np

from geocluster.arrays import Floats
from geocluster.coordinates.degrees import check_degrees, check_order, split_pairs
from geocluster.errors import InputError

if TYPE_CHECKING:
    from geocluster.coordinates.screening import Screening


def read_lonlat(
    data: Any, *, order: str | None = None, allow_missing: bool = False, keep_zeros: bool = False
) -> tuple[Floats, Floats]:
    """Return longitudes in -360..360 and latitudes in -90..90, in degrees. They may be views of `data`.

    `data` is an array or one pair (with `order`), a table with coordinate columns, or a geo object. A row
    with no location is an error, or NaN with `allow_missing`. In a table, that includes a row that holds a
    marker or, without `keep_zeros`, a placeholder such as (0, 0).

    >>> read_lonlat([(35.7, 139.7), (-33.9, 151.2)], order="latlon")
    (array([139.7, 151.2]), array([ 35.7, -33.9]))
    """
    check_order(order)
    refuse_partitioned(data, "This function")
    if is_bare(data) and not is_geo_object(data):
        lon, lat = split_pairs(as_rows(data), order)
    elif is_bare(data):
        lon, lat = screen_rows(data, order).features.lonlat()
    else:
        screening = screen_rows(as_frame(data), order)
        if not allow_missing:
            screening.refuse_unplaced(keep_zeros)
        lon, lat = screening.lonlat(screening.settle(keep_zeros) if allow_missing else [])
    return check_degrees(lon, lat, allow_missing=allow_missing)


def screen_rows(data: Any, order: str | None) -> "Screening":
    """The locations in a frame or a geo object, and which of them are no place."""
    from geocluster.coordinates.features import Features
    from geocluster.coordinates.screening import screen
    from geocluster.coordinates.tables.locating import FrameColumns, locate_in_table

    if is_geo_object(data):
        return screen(Features.from_geo_object(data))
    found = locate_in_table(FrameColumns(data), order=order)
    return screen(found.features, found.unreadable)


def as_frame(data: Any) -> Any:
    """An Arrow table as a frame, with any geometry that it declares. Anything else stays as it is."""
    if not is_arrow_table(data):
        return data
    import geopandas
    import pyarrow as pa

    table = pa.RecordBatchReader.from_stream(data).read_all()
    is_geo = "geoarrow." in table.schema.to_string(truncate_metadata=False)
    return geopandas.GeoDataFrame.from_arrow(table) if is_geo else table.to_pandas()


def is_bare(data: Any) -> bool:
    """Whether `data` is mere numbers or shapes, which are taken as they are, and no file or table."""
    is_table = is_frame(data) or is_arrow_table(data) or hasattr(type(data), "to_crs")
    return not (is_table or is_path(data))


def is_path(data: Any) -> bool:
    """Whether `data` names a file."""
    return isinstance(data, str | os.PathLike)


def is_arrow_table(data: Any) -> bool:
    """Whether `data` is a table from polars, pyarrow, DuckDB or the like. Their single columns aren't."""
    kind = type(data)
    is_column = hasattr(kind, "dtype") or hasattr(kind, "chunks")
    return hasattr(kind, "__arrow_c_stream__") and not (is_column or is_frame(data))


def is_geo_object(data: Any) -> bool:
    """Whether `data` is a GeoDataFrame, a GeoSeries or shapely geometry (one, or a sequence)."""
    if hasattr(type(data), "to_crs"):
        return getattr(data, "active_geometry_name", "") is not None
    shapely = sys.modules.get("shapely")
    if shapely is None or is_frame(data) or is_arrow_table(data):
        return False
    if isinstance(data, list | tuple) or (getattr(data, "ndim", 0) == 1 and data.dtype.kind == "O"):
        data = next((item for item in data if item is not None), None)
    return isinstance(data, shapely.Geometry)


def is_frame(data: Any) -> bool:
    """Whether `data` is a pandas DataFrame, with or without geometry."""
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(data, pandas.DataFrame)


def is_partitioned(data: Any) -> bool:
    """Whether `data` is a Dask collection."""
    return hasattr(type(data), "__dask_graph__")


def refuse_partitioned(data: Any, who: str) -> None:
    """Raise for a Dask collection, which reading as an array would silently load whole."""
    if is_partitioned(data):
        raise InputError(
            f"{who} can't take a Dask collection here: only fit and predict of KMeans and KMedians are "
            "distributed. If the data fits in memory, call .compute() on it first."
        )


def as_rows(data: Any) -> Floats:
    """View an array, a list of rows or one bare pair as a float matrix. Masked values become NaN."""
    if hasattr(data, "toarray"):
        raise InputError("Coordinates can't be a sparse matrix. Pass a dense array.")
    try:
        rows = np.asanyarray(data.tolist() if getattr(data, "dtype", None) == np.object_ else data)
        if rows.dtype.kind in "cmM":
            raise TypeError(f"got {rows.dtype}")
        rows = rows.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        cause = str(error).split(". ")[0]
        raise InputError(f"Coordinates must be rows of numbers, all of one length ({cause}).") from None
    rows = np.asarray(rows.filled(np.nan) if hasattr(rows, "filled") else rows)
    if rows.ndim and len(rows) == 0:
        raise InputError("The input has no rows.")
    if rows.shape == (2,):
        return rows[np.newaxis]
    if rows.ndim != 2:
        raise InputError(f"Coordinates must have one row per point, but their shape is {rows.shape}.")
    return rows
