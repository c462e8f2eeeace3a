"""Angles spread over several columns, or whose hemisphere is in the column's name."""

import re
from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa

from geocluster.arrays import Floats
from geocluster.errors import InputError, name_rows
from geocluster.geometry.columns import companions
from geocluster.geometry.text import is_text, matches, parse_angles, parse_numbers
from geocluster.notices import notice

_POSITIVE = {"lat": "n|north", "lon": "e|east"}
_NEGATIVE = {"lat": "s|south", "lon": "w|west"}


def read_angles(names: Sequence[str], fetch: Callable[[str], pa.Array], name: str, axis: str) -> Floats:
    """The degrees in column `name`, with any minutes, seconds and hemisphere that stand beside it."""
    degrees = parse_angles(fetch(name), name, axis)
    beside = companions(names, name, axis)
    # Beside anything but whole degrees, `lat_min` is a minimum.
    if "minutes" in beside and "deg" in name.casefold() and not (degrees % 1 > 0).any():
        for part, per_degree in (("minutes", 60), ("seconds", 3600)):
            if part in beside:
                values = np.nan_to_num(parse_numbers(fetch(beside[part]), beside[part], "."))
                if len(wrong := np.flatnonzero((values < 0) | (values > 60))):
                    raise InputError(f"Column {beside[part]!r} isn't 0 to 60 {part} in {name_rows(wrong)}.")
                degrees = degrees + np.copysign(values / per_degree, degrees)
                notice(f"Column {beside[part]!r} is read as the {part} of {name!r}.")
    if "hemisphere" in beside and is_text(letters := fetch(beside["hemisphere"])):
        negative = matches(letters, rf"(?i)^\s*({_NEGATIVE[axis]})\s*$")
        if negative.any():
            notice(f"Column {beside['hemisphere']!r} is read as the hemisphere of {name!r}.")
            return np.where(negative, -np.abs(degrees), degrees)
    in_name = re.search(rf"(?i)(?:[(\[°]|deg(?:rees)?[ _])\s*({_NEGATIVE[axis]})\s*[)\]]?\s*$", name)
    if in_name and not (degrees < 0).any():
        notice(f"Column {name!r} is read as degrees {_NEGATIVE[axis][2:]}, as its name says.")
        return -degrees
    return degrees
