"""The words for a result's rows when the user gives none, and the checks on those that are given."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

import shapely

from geocluster.coordinates.tables.columns import find_column, matching_columns
from geocluster.errors import InputError, concerning, option
from geocluster.inputs.call import Call
from geocluster.inputs.layer_rows import LayerRows
from geocluster.keywords import LAYER_MARK
from geocluster.words import OWN_KEYS, read_words

# A file's name is trusted for these nouns only, since "sales.csv" and "texas.shp" don't name their rows.
_AREAS = "counties|tracts|districts|wards|parishes|municipalities|boroughs|postcodes|parcels|buildings"
_POINTS = (
    "cities|towns|villages|stores|shops|customers|homes|addresses|schools|hospitals|clinics|shelters|"
    "airports|stations|earthquakes|crimes|burglaries|accidents|incidents|deliveries|orders|trees|wells"
)


def usual_row_noun(rows: LayerRows, call: Call | None) -> str:
    """What the name of the input's layer or file says that its rows are, or else what they look like."""
    file, _, layer = (call.source if call else "").partition(LAYER_MARK)
    name = str(layer or rows.reading.get("layer") or file).casefold()
    found = re.findall(rf"(?<![a-z])({_AREAS}|{_POINTS}|by|per|near)(?![a-z])", name)
    dimension = 0 if rows.shapes is None else shapely.get_dimensions(rows.shapes).max()
    if len(found) == 1 and re.fullmatch(_AREAS if dimension else f"{_AREAS}|{_POINTS}", found[0]):
        return str(found[0])
    if rows.times is not None and not dimension:
        return "event"
    return (
        ("point", "line", "area")[dimension] if rows.compares_numbers or rows.places is not None else "record"
    )


def check_wording(words: Any, ids: Any, row_columns: list[str], other_columns: Iterable[str]) -> None:
    """Refuse a word for a column that there isn't, and an `id` that is no column of the rows or the sites."""
    columns = [*row_columns, *other_columns]
    known = [*OWN_KEYS, *(name.strip().casefold() for name in columns)]
    for key in read_words(words).keys() - {*known}:
        close = "".join(f" Did you mean {each!r}?" for each in get_close_matches(key, known, n=1))
        raise InputError(f"In {option('words')}: {key!r} is no column, nor 'row' or 'cluster'.{close}")
    with concerning("id"):
        for name in id_names(ids):
            if not matching_columns(columns, name):
                find_column(row_columns, name)


def id_names(given: Any) -> list[str]:
    """The rows' column of ids and then, if it has another name, the sites'."""
    if isinstance(given, list | tuple) and len(given) <= 2:
        return [*map(str, given)]
    if not isinstance(given, str | None):
        raise InputError(f"give one column's name, or the rows' and then the sites'; got {given!r:.60}.")
    return [given] if given else []
