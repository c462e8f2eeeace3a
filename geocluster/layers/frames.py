"""Between a layer's columns and pandas, keeping integers and booleans with nulls what they are."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from geocluster.coordinates.features import Features
from geocluster.coordinates.tables.locating import FrameColumns
from geocluster.layers.column import Column, Kind, column_from_array
from geocluster.layers.contents import Contents, free_name
from geocluster.layers.geometry_column import GeometryColumn


def to_frame(contents: Contents, source: FrameColumns | None, added: Mapping[str, np.ndarray]) -> Any:
    """Join attributes, geometry and added columns. `source` holds the attributes if they came as a frame."""
    import geopandas
    import pandas as pd

    if source is None:
        columns = {name: pandas_values(column) for name, column in contents.columns.items()}
        frame = pd.DataFrame(columns, index=pd.RangeIndex(len(contents)))
    else:
        frame = pd.DataFrame(source.frame).copy()
    if contents.features is not None:
        if source is not None and contents.geometry_name is not None:
            name = contents.geometry_name
        elif contents.wkt_column == "geometry" or "geometry" not in frame:
            name = "geometry"
        else:
            name = contents.name_for_geometry(list(map(str, frame)))
        frame[name] = _geometry_array(contents.features)
        frame = geopandas.GeoDataFrame(frame, geometry=name)
    for name, values in added.items():
        frame[name] = series_values(values)
    return frame


def columns_of(source: FrameColumns) -> dict[str, Column]:
    """A frame's attributes for writing, after its index if that is more than row numbers."""
    frame = source.frame
    columns: dict[str, Column] = {}
    if frame.index.names != [None] or frame.index.dtype.kind not in "iu":
        index = FrameColumns(frame.index.set_names(list(range(frame.index.nlevels))).to_frame(index=False))
        for position, label in enumerate(frame.index.names):
            name = free_name("index" if label is None else str(label), [*source.names, *columns])
            columns[name] = _column_at(index, position)
    for position, name in enumerate(source.names):
        columns[free_name(name, [*source.names, *columns]) if name in columns else name] = _column_at(
            source, position
        )
    return columns


def pandas_values(column: Column) -> Any:
    """A column as a pandas array."""
    import pandas as pd

    if isinstance(column, GeometryColumn):
        return _geometry_array(column.features)
    if column.kind is Kind.JSON or pa.types.is_nested(column.values.type):
        return pd.Series(column.objects(), dtype=object).array
    values = column.native()
    try:
        return _nullable(values) if values.null_count else values.to_pandas().array
    except (ValueError, OverflowError):
        # Python's own types can't hold a time of day in nanoseconds, or a date past the year 9999.
        return column.text().to_pandas().array


def series_values(values: np.ndarray) -> Any:
    """An added column for pandas. A masked array of integers or booleans becomes a nullable one."""
    return _nullable(column_from_array(values).values) if np.ma.isMaskedArray(values) else values.copy()


def plain_array(values: Any) -> np.ndarray:
    """pandas values as numpy, with None for the missing ones."""
    import pandas as pd

    series = pd.Series(values)
    if series.isna().any():
        return np.where(series.isna(), np.array(None), series.astype(object))
    return series.to_numpy(copy=True)


def _geometry_array(features: Features) -> Any:
    import geopandas

    return geopandas.array.from_shapely(features.shapes.copy(), crs=features.crs)


def _nullable(values: pa.Array) -> Any:
    import pandas as pd

    if pa.types.is_integer(values.type) or pa.types.is_boolean(values.type):
        dtype = pd.array(np.empty(0, values.type.to_pandas_dtype())).dtype
        return values.to_pandas(types_mapper=lambda _: dtype).array
    return values.to_pandas().array


def _column_at(source: FrameColumns, position: int) -> Column:
    series = source.series(position)
    if series.dtype.name == "geometry":
        return GeometryColumn.from_features(Features.from_geo_object(series.array))
    if series.dtype.name == "category":
        # Periods and intervals become text, so the categories are converted just as the values are.
        known = _column_at(FrameColumns(series.cat.categories.to_frame(index=False)), 0)
        codes = series.cat.codes.to_numpy()
        column = replace(known, values=known.values.take(pa.array(codes, mask=codes < 0)))
        return column.as_category(known.values, is_ordered=series.cat.ordered)
    if series.dtype == object:
        objects = plain_array(series).tolist()
        if any(getattr(each, "tzinfo", None) for each in objects):
            # Arrow would move them all to the first one's offset.
            return Column.from_objects(
                [each.isoformat() if hasattr(each, "tzinfo") else each for each in objects]
            )
        if all(type(each) in (type(None), bool, int, float, str, list, dict) for each in objects):
            return Column.from_objects(objects)
    return Column.from_arrow(source.column_at(position))
