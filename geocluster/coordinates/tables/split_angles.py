"""Angles spread over several columns, or whose hemisphere is in the column's name."""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa

from geocluster.arrays import Bools, Floats
from geocluster.coordinates.markers import is_marker_angle
from geocluster.coordinates.tables.columns import companions, names_negative_hemisphere
from geocluster.coordinates.tables.text import (
    Unreadable,
    is_text,
    matches,
    parse_angles,
    parse_numbers,
    report_unreadable,
)
from geocluster.notices import notice

_NEGATIVE = {"lat": "s|south", "lon": "w|west"}
# After minutes marked with an m, a final s marks the seconds.
_OWN_HEMISPHERE = r"(?i)^\s*[NSEW]|[NEW]\s*$|(TH|ST)\s*$|^[^m]*S\s*$"


def read_angles(
    names: Sequence[str],
    fetch: Callable[[str], pa.Array],
    name: str,
    axis: str,
    unreadable: list[Unreadable] | None = None,
) -> Floats:
    """The degrees in column `name`, with any minutes, seconds and hemisphere that stand beside it."""
    degrees = parse_angles(cells := fetch(name), name, axis, unreadable)
    beside = companions(names, name, axis)
    if "minutes" in beside and "deg" in name.casefold():
        known = ~is_marker_angle(degrees)
        # Unless all the degrees are whole numbers, a column such as `lat_min` is a minimum, not minutes.
        parts = () if (degrees > np.floor(degrees))[known].any() else (("minutes", 60), ("seconds", 3600))
        for part, per_degree in parts:
            if part in beside:
                values = _sixtieths(fetch(beside[part]), beside[part], part, known, unreadable)
                degrees = degrees + np.copysign(values / per_degree, degrees)
                notice(f"Column {beside[part]!r} is read as the {part} of {name!r}.")
    if "hemisphere" in beside and is_text(letters := fetch(beside["hemisphere"])):
        negative = matches(letters, rf"(?i)^\s*({_NEGATIVE[axis]})\s*$")
        if negative.any():
            notice(f"Column {beside['hemisphere']!r} is read as the hemisphere of {name!r}.")
            return np.where(negative, -np.abs(degrees), degrees)
    if names_negative_hemisphere(names, name, axis):
        # A column that is mostly negative has its signs already, and a cell's own letter overrules the name.
        telling = degrees[(np.abs(degrees) > 1) & ~is_marker_angle(degrees)]
        if np.sign(telling if len(telling) else np.nan_to_num(degrees)).sum() > 0:
            notice(f"Column {name!r} is read as degrees {_NEGATIVE[axis][2:]}, as its name says.")
            lettered = is_text(cells) and matches(cells, _OWN_HEMISPHERE)
            return np.where(lettered, degrees, -degrees)
    return degrees


def _sixtieths(
    cells: pa.Array, name: str, part: str, known: Bools, unreadable: list[Unreadable] | None
) -> Floats:
    """Minutes or seconds: 0 in an empty cell or where the degrees aren't `known`, NaN in a wrong one."""
    not_numbers: list[Unreadable] = []
    values = np.where(known, np.nan_to_num(parse_numbers(cells, name, ".", not_numbers)), 0)
    wrong = np.any([(values < 0) | (values > 60), *(each.flags & known for each in not_numbers)], axis=0)
    report_unreadable(cells, wrong, f"Column {name!r} isn't 0 to 60 {part}", unreadable)
    return np.where(wrong, np.nan, values)
