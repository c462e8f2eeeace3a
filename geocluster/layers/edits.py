"""Carry a user's edits to a layer's frame over to its file, and leave everything else as it came."""

from dataclasses import replace
from typing import Any

import numpy as np
import shapely

from geocluster.arrays import Bools, Ints
from geocluster.coordinates.features import Features
from geocluster.coordinates.inputs import is_frame, is_geo_object
from geocluster.coordinates.tables.locating import FrameColumns, locate_in_table
from geocluster.errors import InputError
from geocluster.layers.column import Column
from geocluster.layers.contents import Contents
from geocluster.layers.frames import columns_of
from geocluster.layers.location_cells import follow_geometry


def edited_contents(contents: Contents, before: Any, after: Any, *, restore: bool) -> Contents:
    """The contents for the frame `after`, given that `contents` made the frame `before`.

    pandas lacks some of a file's types, so with `restore` each unchanged column is taken from `contents`.
    """
    if not is_frame(after):
        raise InputError(f"The result's layer must be a DataFrame; got a {type(after).__name__}.")
    rows, columns = _original_rows(before.index, after.index), columns_of(FrameColumns(after))
    unmoved = _unmoved_rows(before, after, rows)
    is_unmoved = bool((rows >= 0).all() and unmoved.all())
    if restore and (rows >= 0).all():
        columns |= _unchanged(contents, before, after, rows, list(columns))
        if is_unmoved and (name := contents.wkt_column) and name in after and name not in columns:
            # A column of WKT that is called "geometry" stands in the frame as the geometry itself.
            columns[name] = _take(contents.columns[name], rows)
            columns = {label: columns[label] for label in map(str, after.columns)} | columns
    edited = replace(
        contents,
        columns=columns,
        n_rows=len(after),
        id_column=contents.id_column if contents.id_column in columns else None,
        location_columns=contents.location_columns if set(contents.location_columns) <= set(columns) else (),
        wkt_column=contents.wkt_column if contents.wkt_column in columns else None,
    )
    if is_unmoved:
        curves = None if contents.curves is None else contents.curves.take(rows)
        return replace(edited, features=contents.features and contents.features.take(rows), curves=curves)
    new = Features.from_geo_object(after) if is_geo_object(after) else None
    on_earth = new is not None and (contents.on_earth or new.crs is not None)
    edited = replace(edited, features=new, curves=None, on_earth=on_earth)
    crs = None if contents.features is None else contents.features.crs
    return follow_geometry(edited, edited.location_columns, crs, kept=unmoved)


def with_typed_places(before: Any, after: Any, names: tuple[str, ...]) -> Any:
    """`after`, or a copy with the points moved whose cells of x and y, `names`, are all that was changed."""
    if len(names) != 2 or not all(is_geo_object(each) and {*names} <= {*each} for each in (before, after)):
        return after
    rows, is_typed = _original_rows(before.index, after.index), np.zeros(len(after), dtype=bool)
    for name in names:
        old, new = before[name].iloc[rows].set_axis(after.index), after[name]
        # Rounding a whole column tidies it, and moves nothing.
        if not (new.equals(old) or any(new.equals(old.round(n)) for n in range(10) if old.dtype.kind == "f")):
            is_typed |= new.ne(old).to_numpy(bool, na_value=True)
    at = np.flatnonzero(is_typed | (rows < 0))
    if not len(at) or after.active_geometry_name not in after or before.crs != after.crs:
        return after
    if not len(at := at[_unmoved_rows(before, after[[after.geometry.name]].iloc[at], rows[at])]):
        return after
    try:
        typed = locate_in_table(FrameColumns(after), lon=names[0], lat=names[1], crs=before.crs).features
    except InputError:
        return after
    shapes, points = np.array(after.geometry), typed.take(at).shapes
    shapes[at] = np.where(shapely.is_missing(points), shapes[at], points)
    return after.set_geometry(shapes, crs=after.crs)


def is_unedited(before: Any, after: Any) -> bool:
    """Whether two frames are equal. Their own `equals` would compare geometries one by one, in Python."""
    if type(before) is not type(after) or not (
        before.columns.equals(after.columns) and before.index.equals(after.index)
    ):
        return False
    others = ~before.columns.isin([before.geometry.name] if is_geo_object(before) else [])
    return bool(
        before.loc[:, others].equals(after.loc[:, others])
        and _unmoved_rows(before, after, np.arange(len(before))).all()
    )


def _original_rows(before: Any, after: Any) -> Ints:
    """Where each row stood before, or -1 if the index doesn't tell."""
    if after.equals(before):
        return np.arange(len(before))
    if not before.is_unique or before.nlevels != after.nlevels:
        return np.full(len(after), -1)
    return before.get_indexer(after)


def _unmoved_rows(before: Any, after: Any, rows: Ints) -> Bools:
    """Which rows of `after` have the geometry that they had before. A new row had none."""
    if not (is_geo_object(before) and is_geo_object(after)):
        return np.full(len(after), is_geo_object(before) == is_geo_object(after))
    old, new = np.append(np.asarray(before.geometry), np.array(None))[rows], np.asarray(after.geometry)
    is_same = shapely.equals_identical(old, new) & (before.crs == after.crs)
    return is_same | (shapely.is_missing(old) & shapely.is_missing(new))


def _unchanged(
    contents: Contents, before: Any, after: Any, rows: Ints, names: list[str]
) -> dict[str, Column]:
    """The original of each column whose values are the same, even if it was renamed or its rows moved."""
    dropped, found = [name for name in contents.columns if name not in after], {}
    for name in (name for name in names if name in after):
        candidates = [name] if name in contents.columns else dropped
        if same := [old for old in candidates if before[old].iloc[rows].equals(after[name])]:
            found[name] = _take(contents.columns[same[0]], rows)
    return found


def _take(column: Column, rows: Ints) -> Column:
    return replace(column, values=column.values.take(rows))
