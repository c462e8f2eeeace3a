"""Tell where the lines of a layer meet: at the same place, and on the same level."""

from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from geocluster.arrays import Bools, Floats, Ints
from geocluster.layers.layer import Layer
from geocluster.notices import notice
from geocluster.roads.reading.columns import BLANKS, columns_named, words_of
from geocluster.roads.routing.graph import number_distinct

# Places are the same if they agree to OpenStreetMap's precision, which is about a centimetre.
_STEPS_PER_DEGREE = 10**7
# The grid's borders lie at no round number, so that the noise of a conversion doesn't part two copies.
_ROUNDING = 0.5 + np.pi / 300
_HEADROOM_M = 2.0  # No road passes over another with less room than this.
_UPLAND_M = 30.0
_LEVEL = r"[ _]?(z?_?lev(el)?|elev(ation)?|gradeseparation)"
# A passage through a building is at street level, and a culvert takes a stream under the road.
_AT_GRADE = BLANKS | {"no", "n", "f", "false", "0", "0.0", "building_passage", "culvert"}


class Levels(NamedTuple):
    """A level for each point of some lines. Points meet if theirs differ by under 1, or if one is NaN."""

    values: Floats
    source: str
    is_per_line: bool = False  # A bridge then has its level right up to its ends, where it meets the ground.


def read_levels(layer: Layer, rows: Ints, line: Ints, heights: Floats) -> Levels | None:
    """The levels from columns, or else from `heights`. Lines belong to `rows`, and points to `line`."""
    named = partial(columns_named, layer)

    def numbers(name: str) -> Floats:
        return pd.to_numeric(pd.Series(layer.values(name)[rows]), errors="coerce").astype(float).to_numpy()

    if (starts := named(f"(f|from|start|ref){_LEVEL}")) and (ends := named(f"(t|to|end|nref){_LEVEL}")):
        first, last, row = numbers(starts[0])[line], numbers(ends[0])[line], rows[line]
        is_first, is_last = np.diff(row, prepend=-1) != 0, np.diff(row, append=-1) != 0
        values = np.select([is_first, is_last | (first == last)], [first, last], np.nan)
        if (levels := _from_heights(values, f"the columns {starts[0]!r} and {ends[0]!r}")) is not None:
            return levels
    values, used = np.zeros(len(rows)), list[str]()
    for name in (flags := named("(is)?[ _]?(bridge|tunnel)")) + named("brunnel|layer|z?_?lev(el)?"):
        if name in flags:
            is_flagged = ~words_of(layer, name).isin(_AT_GRADE).to_numpy()[rows]
            own = is_flagged * (1.0 if "bridge" in name.lower() else -1.0)
        elif name.lower() == "brunnel":  # OpenMapTiles says "bridge" or "tunnel" in this one column.
            words = words_of(layer, name).to_numpy()[rows]
            own = (words == "bridge") * 1.0 - (words == "tunnel")
        else:
            own = np.nan_to_num(numbers(name))
        if 0 < np.mean(own != 0) < 0.7:  # If few lines are at level 0, the column ranks roads instead.
            values, used = np.where(own != 0, own, values), [*used, repr(name)]
    by_column = Levels(values[line], f"the values of {' and '.join(used)}", True) if used else None
    return by_column or _from_heights(heights, "their heights")


def vertex_keys(lonlat: Floats, line: Ints, levels: Levels | None) -> Ints:
    """An integer for each point, which points share if they meet. A pole or 180° may have any longitude."""
    lon, lat = np.floor(lonlat * _STEPS_PER_DEGREE + _ROUNDING).astype(np.int64).T
    lon = np.where(np.abs(lat) == 90 * _STEPS_PER_DEGREE, 0, lon % (360 * _STEPS_PER_DEGREE))
    keys = lat * (360 * _STEPS_PER_DEGREE) + lon
    if levels is None:
        return keys
    place, first = number_distinct(keys)
    # Only the points at places that have several levels need sorting.
    is_mixed = np.bincount(place, np.abs(levels.values - levels.values[first][place]) > 0) > 0
    order = np.flatnonzero(is_mixed[place])
    order = order[np.lexsort((levels.values[order], place[order]))]
    is_new = (np.diff(place[order], prepend=-1) != 0) | (np.diff(levels.values[order], prepend=0) >= 1)
    tier = np.cumsum(is_new) - 1  # A tier is the points at one place and one level.
    meets_all = np.isnan(levels.values[order])
    if levels.is_per_line:
        meets_all |= _ends_here(lonlat, line, order, tier)[tier]
    is_apart = ~np.isin(place[order], place[order[meets_all]])
    place[order[is_apart]] = len(first) + tier[is_apart]
    if count := np.sum(is_apart & is_new & (np.diff(keys[order], prepend=keys.min() - 1) == 0)):
        notice(f"By {levels.source}, lines share a vertex without meeting. Such places: {count:,}.")
    return place


def _from_heights(heights: Floats, source: str) -> Levels | None:
    """Small whole numbers are levels as they stand. Other numbers are heights."""
    known = heights[~np.isnan(heights)]
    if not len(known) or known.min() == known.max():
        return None
    if np.isin(known, range(-9, 10)).all():
        return Levels(heights, source)
    # Well above sea level, a height of 0 was filled in by an editor that had none.
    is_filler = (heights == 0) & (np.median(known[known != 0]) > _UPLAND_M)
    return Levels(np.where(is_filler | (heights < -999), np.nan, heights / _HEADROOM_M), source)


def _ends_here(lonlat: Floats, line: Ints, points: Ints, tier: Ints) -> Bools:
    """Whether the lines of each tier all leave to one side, as at a bridge's end, and don't pass through."""
    pulls, counts = np.zeros(len(tier), dtype=complex), np.zeros(len(tier))
    for others in (np.maximum(points - 1, 0), np.minimum(points + 1, len(line) - 1)):
        east, north = (lonlat[others] - lonlat[points]).T
        step = ((east + 180) % 360 - 180) * np.cos(np.radians(lonlat[points, 1])) + 1j * north
        is_step = (line[others] == line[points]) & (step != 0)
        np.add.at(pulls, tier[is_step], step[is_step] / np.abs(step[is_step]))
        np.add.at(counts, tier[is_step], 1)
    # The unit vectors of lines that pass through nearly cancel.
    return np.abs(pulls) > 0.3 * counts
