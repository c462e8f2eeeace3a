"""Speeds, as OpenStreetMap's maxspeed tag and the columns of road datasets spell them."""

import re
from functools import cache, partial

import numpy as np
import pandas as pd

from geocluster.arrays import Floats, Ints
from geocluster.errors import InputError, name_rows, option
from geocluster.layers.layer import Layer
from geocluster.notices import notice
from geocluster.roads.routing.graph import WALKING_KMH

_MPH = 1.609344
_KMH_PER_UNIT = {"mph": _MPH, "mi/h": _MPH, "knots": 1.852} | dict.fromkeys(
    ("km/h", "km/hr", "kmh", "kph"), 1.0
)
_SPEED = re.compile(rf"(?:[a-z]+:zone:?)?(\d+(?:[.,]\d*)?)\s*({'|'.join(_KMH_PER_UNIT)})?")
_FASTEST_KMH = 500  # Larger numbers, such as 999, are codes for "unknown".
_FULL_BYTE = 255  # So is this.
# The legal limit on a kind of road, such as RO:urban: the usual km/h, and the countries that have another.
_IMPLICIT_KMH: dict[str, dict[str, float]] = {
    "urban": {"": 50, "be-bru": 30, "ph": 40} | dict.fromkeys(("by", "ru", "za"), 60),
    "rural": {"": 90, "be-bru": 70, "be-vlg": 70}
    | dict.fromkeys(("ca-on", "ch", "dk", "fi", "fr", "nl", "no", "ph"), 80)
    | dict.fromkeys(("at", "de", "za"), 100),
    "trunk": {"": 110, "es": 90} | dict.fromkeys(("at", "ch", "nl", "ro"), 100),
    "motorway": {"": 130, "ph": 100, "bg": 140, "pl": 140, "gb": 70 * _MPH, "uk": 70 * _MPH}
    | dict.fromkeys(("by", "no", "ru"), 110)
    | dict.fromkeys(("be", "ch", "es", "pt"), 120),
    "living_street": {"": 20, "de": 7},
    "nsl_single": {"": 60 * _MPH},
    "nsl_dual": {"": 70 * _MPH},
    "none": {"": 140},
    "walk": {"": WALKING_KMH},
}


def read_speed_kmh(text: str, kmh_per_unit: float = 1.0) -> float:
    """A speed in km/h, or the mean of a list of them, or NaN. `kmh_per_unit` is for a bare number.

    >>> [read_speed_kmh(text) for text in ("50", "25 mph", "30;40", "['30', '40']", "DE:rural", "signals")]
    [50.0, 40.2336, 35.0, 35.0, 100.0, nan]
    """
    speeds_kmh = []
    for item in re.split(r"[\[\],'\"]|\s+(?=\d)" if "[" in text else r"[;|]|, ", text.lower()):
        country, _, kind = item.strip().rpartition(":")
        if match := _SPEED.fullmatch(item.strip()):
            speeds_kmh.append(float(match[1].replace(",", ".")) * _KMH_PER_UNIT.get(match[2], kmh_per_unit))
        elif limits := _IMPLICIT_KMH.get(kind):
            speeds_kmh.append(limits.get(country, limits[""]))
    usable = [speed for speed in speeds_kmh if 0 < speed < _FASTEST_KMH]
    return sum(usable) / len(usable) if usable else np.nan


def column_speeds_kmh(layer: Layer, column: str, rows: Ints) -> Floats:
    """The speeds of these `rows`. A gap takes the median of the same class of road, or else of all."""
    if (kmh_per_unit := _MPH if "mph" in column.lower() else 1.0) != 1:
        notice(f"The speeds in column {column!r} are read as miles an hour.")
    cells = pd.Series(layer.values(column)[rows])
    speeds_kmh = pd.to_numeric(cells, errors="coerce").astype(float) * kmh_per_unit
    # Python's None is a gap, where OpenStreetMap's "none" means that there is no limit.
    texts = cells[speeds_kmh.isna()].astype(object).map(str).replace("None", "").astype(object)
    speeds_kmh[texts.index] = texts.map(cache(partial(read_speed_kmh, kmh_per_unit=kmh_per_unit))).astype(
        float
    )
    speeds_kmh = speeds_kmh.where((speeds_kmh > 0) & (speeds_kmh < _FASTEST_KMH))
    speeds_kmh = speeds_kmh.mask(speeds_kmh == _FULL_BYTE * kmh_per_unit)
    if (is_gap := speeds_kmh.isna().to_numpy()).all():
        raise InputError(
            f"Column {column!r} holds no speeds, such as 50 or '30 mph'. Name another, or give "
            f"{option('speed')} one number of km/h for all."
        )
    if len(lists := rows[texts.index[texts.str.contains(r"[;|\[]|, ").astype(bool)]]):
        notice(f"Column {column!r} lists several speeds in {name_rows(lists)}, so their mean is taken.")
    median_kmh, by_class = speeds_kmh.median(), ""
    if classes := [name for name in layer.column_names if name.lower() in ("highway", "fclass")]:
        groups = speeds_kmh.groupby(pd.Series(layer.values(classes[0])[rows]).map(str))
        speeds_kmh, by_class = (
            speeds_kmh.fillna(groups.transform("median")),
            f"of their {classes[0]!r}, or else ",
        )
    if is_gap.any():
        notice(
            f"Column {column!r} has no speed in {name_rows(rows[is_gap])}. Such lines are given the median "
            f"{by_class}of all, {median_kmh:.3g} km/h."
        )
    return speeds_kmh.fillna(median_kmh).to_numpy()
