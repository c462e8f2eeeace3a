"""Give a table with no coordinates the shapes of a layer of boundaries, by a code that both have."""

from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np
import pyarrow as pa
import shapely

from geocluster.arrays import Bools
from geocluster.columns.ids import LayerIds, id_text
from geocluster.coordinates.features import Features
from geocluster.coordinates.tables.columns import find_column, list_names, matching_columns
from geocluster.coordinates.tables.locating import FrameColumns
from geocluster.coordinates.tables.text import matches
from geocluster.errors import InputError, concerning, option
from geocluster.keywords import Reading
from geocluster.layers.column import Column, Kind, column_from_array, to_json
from geocluster.layers.contents import Contents, Join
from geocluster.layers.layer import Layer
from geocluster.layers.readers.tables.conventions import TOTAL
from geocluster.notices import notice
from geocluster.sphere.parts import repaired


class LookUp(NamedTuple):
    """Boundaries that only place a table's own rows, as for sites or new arrivals."""

    boundaries: Any


def looked_up(reading: Reading) -> Reading:
    """The same options, but a boundary with no row isn't to become one."""
    given = reading.get("boundaries")
    if given is None or isinstance(given, LookUp):
        return reading
    return cast(Reading, {**reading, "boundaries": LookUp(given)})


def code_columns(on: Any) -> tuple[str, str]:
    """What the option `on` calls the column of codes in the table, and in the boundaries."""
    names = [*on] if isinstance(on, list | tuple) else [on]
    if len(names) not in (1, 2):
        raise InputError(f"{option('on')} is one column's name, or the table's and the layer's; got {on!r}.")
    return str(names[0]), str(names[-1])


def joined(table: Layer, boundaries: Layer, on: Any, adds_rows: bool) -> tuple[Contents, FrameColumns | None]:
    """The table with a shape for each row. With `adds_rows`, the boundaries that have no row follow."""
    contents, frame, (own, theirs) = table._contents, table._frame, code_columns(on)
    if contents.features is not None:
        raise InputError(f"The input has shapes of its own, so it takes no {option('boundaries')}.")
    if frame is not None and matching_columns([*map(str, frame.frame.index.names)], own):
        frame = FrameColumns(frame.frame.reset_index(drop=bool(matching_columns(frame.names, own))))
    column = find_column((contents if frame is None else frame).names, own)
    codes = np.array([*map(id_text, Layer.holding(contents, frame).column(column).to_pylist())], dtype=object)
    with concerning("boundaries"):
        known, features = _one_shape_a_code(boundaries, theirs)
    ids, distinct, inverse = LayerIds(filter(None, known), "shape"), *np.unique(codes, return_inverse=True)
    found = ids.find(distinct.tolist(), may_repeat=True)[inverse]
    if (found < 0).all():
        raise InputError(
            f"No code in the table matches a boundary. The table has {list_names(distinct[:3].tolist())}, "
            f"and the boundaries have {list_names(known[:3])}. Check {option('on')}."
        )
    if frame is None and (is_total := _totals_rows(contents, found < 0)).any():
        notice(f"Rows of totals are left out: {is_total.sum():,}.")
        contents = replace(contents.take(np.flatnonzero(~is_total)), unread="rows of totals")
        codes, found = codes[~is_total], found[~is_total]
    spare = np.setdiff1d(np.arange(len(known) * adds_rows), found)
    if unknown := sorted({*codes[found < 0]} - {""}):
        notice(f"Codes in the table that no boundary has: {len(unknown):,} ({list_names(unknown)}).")
    shapes = np.append(features.shapes, np.array(None))[np.append(found, spare)]
    features = Features(features.crs, shapes=shapes, spherical_edges=features.spherical_edges)
    if not len(spare):
        return replace(contents, features=features, join=Join(column)), frame
    added = [known[at] for at in spare]
    notice(
        f"Boundaries with no row in the table: {len(added):,} ({list_names(added)}). "
        "They follow its rows, with no weight."
    )
    marker, is_own = table.free_name("in_table"), np.arange(len(shapes)) < len(found)
    if frame is None:
        columns = _longer_columns(contents, column, added) | {marker: column_from_array(is_own)}
        contents = replace(contents, columns=columns)
    else:
        frame = FrameColumns(_longer_frame(frame.frame, column, added).assign(**{marker: is_own}))
    return replace(contents, n_rows=len(shapes), features=features, join=Join(column, marker)), frame


def _one_shape_a_code(boundaries: Layer, column: str) -> tuple[list[str], Features]:
    """Each code, and all its shapes as one, since islands are often stored apart. Blank codes come last."""
    features, located = boundaries.features, np.flatnonzero(~np.isnan(boundaries.coordinates[:, 0]))
    if features is None:
        raise InputError("the layer has no shapes.")
    codes = boundaries.column(find_column(boundaries.column_names, column)).take(located).to_pylist()
    rows_by_code: dict[str, list[int]] = {}
    for row, code in zip(located.tolist(), codes, strict=True):
        rows_by_code.setdefault(id_text(code), []).append(row)
    groups = [
        *(rows for code, rows in rows_by_code.items() if code),
        *([row] for row in rows_by_code.get("", ())),
    ]
    shapes = features.shapes[[rows[0] for rows in groups]]
    for at, rows in enumerate(groups):
        if len(rows) > 1:
            shapes[at] = shapely.union_all(repaired(features.shapes[rows]))
    known = [*filter(None, rows_by_code), *[""] * len(rows_by_code.get("", ()))]
    return known, Features(features.crs, shapes=shapes, spherical_edges=features.spherical_edges)


def _totals_rows(contents: Contents, is_unmatched: Bools) -> Bools:
    """Which of the rows that have no boundary are labelled as totals. They would count the weight twice."""
    is_total, cells = (
        np.zeros_like(is_unmatched),
        contents.take(np.flatnonzero(is_unmatched)).columns.values(),
    )
    is_total[is_unmatched] = np.any(
        [matches(each.text(), f"^(?:{TOTAL.pattern})$") for each in cells], axis=0
    )
    return is_total


def _longer_columns(contents: Contents, code_column: str, codes: list[str]) -> dict[str, Column]:
    """A file's columns, with a row for each of the `codes` that is otherwise empty."""
    own = contents.columns[code_column]
    spelled = [to_json(code) if own.kind is Kind.JSON else code or None for code in codes]
    try:
        added = pa.array(spelled, pa.large_string()).cast(own.values.type)
    except pa.ArrowException:  # The table's codes are all numbers, and these aren't.
        own, added = Column(own.text()), pa.array(spelled, pa.large_string())
    own = Column(pa.concat_arrays([own.values, added]), own.kind, was_guarded=own.was_guarded)
    return {
        name: own
        if name == code_column
        else replace(each, values=pa.concat_arrays([each.values, pa.nulls(len(codes), each.values.type)]))
        for name, each in contents.columns.items()
    }


def _longer_frame(frame: Any, code_column: str, codes: list[str]) -> Any:
    """The same for a DataFrame. Whole numbers and booleans stay so, and an index of numbers runs on."""
    import pandas as pd

    label = next(label for label in frame if str(label) == code_column)
    frame = frame if frame.index.dtype.kind in "iu" else frame.reset_index()
    whole = frame.select_dtypes(["integer", "bool"], exclude="timedelta").convert_dtypes()
    frame = frame.astype(whole.dtypes.to_dict())
    added = pd.Series([code or None for code in codes], frame.index.max() + 1 + np.arange(len(codes)))
    with suppress(TypeError, ValueError):
        added = added if frame[label].dtype == "category" else added.astype(frame[label].dtype)
    return pd.concat([frame, added.rename_axis(frame.index.name).to_frame(label)])


def as_own_table(contents: Contents) -> Contents:
    """A table as it came, without the shapes and the rows that its boundaries gave it."""
    if contents.join is None:
        return contents
    columns = {name: column for name, column in contents.columns.items() if name != contents.join.marker}
    rows = np.flatnonzero(~Layer.holding(contents).added_rows)
    return replace(contents, columns=columns, features=None, curves=None, join=None).take(rows)
