"""Turn a path, a frame, an Arrow table or an array into columns and geometry, before any row is located."""

import os
from typing import Any

from pyproj import CRS

from geocluster.coordinates.degrees import split_pairs
from geocluster.coordinates.features import Features
from geocluster.coordinates.inputs import as_rows, is_arrow_table, is_frame, is_geo_object, is_path
from geocluster.coordinates.tables.locating import FrameColumns
from geocluster.layers.arrow_tables import rereadable, table_contents
from geocluster.layers.column import column_from_array
from geocluster.layers.contents import Contents, ReadRequest
from geocluster.layers.reading import read_file


def load(
    data: Any, request: ReadRequest, order: str | None, crs: CRS | None, planar: bool
) -> tuple[Contents, FrameColumns | None]:
    """The input's contents. A DataFrame's columns stay in it, and come back as the second value."""
    if is_path(data):
        return read_file(os.fspath(data), request), None
    if is_arrow_table(data):
        return table_contents(rereadable(data), crs_is_given=request.crs_is_given), None
    if is_geo_object(data):
        features = Features.from_geo_object(data)
        if not is_frame(data) and not hasattr(data, "to_frame"):
            return Contents({}, len(features.shapes), features), None
        frame = data.copy(deep=False) if is_frame(data) else data.to_frame("geometry")
        return Contents({}, len(frame), features, geometry_name=frame.geometry.name), FrameColumns(frame)
    if is_frame(data):
        return Contents({}, len(data)), FrameColumns(data.copy(deep=False))
    rows = as_rows(data)
    if planar and order is None:
        names = ["x", "y"] if rows.shape[1] == 2 else [f"x{axis}" for axis in range(rows.shape[1])]
    else:
        split_pairs(rows, order)
        names = ["x", "y"] if crs is not None and crs.is_projected else ["lon", "lat"]
        names = names if order == "lonlat" else names[::-1]
    columns = {name: column_from_array(values.copy()) for name, values in zip(names, rows.T, strict=True)}
    return Contents(columns, len(rows)), None
