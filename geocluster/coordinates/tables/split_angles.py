"""Angles spread over several columns, or whose hemisphere is in the column's name."""

import re
from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa

from geocluster.arrays import Bools, Floats
from geocluster.coordinates.markers import is_marker_angle
from geocluster.coordinates.tables.columns import companions
from geocluster.coordinates.tables.text import (
    Unreadable,
    is_text,
    matches,
    parse_angles,
    parse_numbers,
    report_unreadable,
)
from geocluster.notices import notice

_POSITIVE = {"lat": "n|north", "lon": "e|east"}
_NEGATIVE = {"lat": "s|south", "lon": "w|west"}


def read_angles(
    names: Sequence[str],
    fetch: Callable[[str], pa.Array],
    name: str,
    axis: str,
    unreadable: list[Unreadable] | None = None,
) -> Floats:
    """The degrees in column `name`, with any minutes, seconds and hemisphere that stand beside it."""
    degrees = parse_angles(fetch(name), name, axis, unreadable)
    beside = companions(names, name, axis)
    if "minutes" in beside and "deg" in name.casefold():
        known = ~is_marker_angle(degrees)
        # Beside anything but whole degrees, `lat_min` is a minimum.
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
    in_name = re.search(rf"(?i)(?:[(\[°]|deg(?:rees)?[ _])\s*({_NEGATIVE[axis]})\s*[)\]]?\s*$", name)
    if in_name and not ((degrees < 0) & ~is_marker_angle(degrees)).any():
        notice(f"Column {name!r} is read as degrees {_NEGATIVE[axis][2:]}, as its name says.")
        return -degrees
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
