"""Find the locations in a table: two coordinate columns, one column of pairs, or one of geometry."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely
from pyproj import CRS

from geocluster.errors import InputError, name_rows, option
from geocluster.geometry import columns as spellings
from geocluster.geometry.crs import read_crs
from geocluster.geometry.degrees import order_needed
from geocluster.geometry.features import Features
from geocluster.geometry.split_angles import read_angles
from geocluster.geometry.text import WKT_START, is_text, matches, parse_angles, parse_numbers, split_pair_text
from geocluster.notices import notice

_SAMPLE_ROWS = 50
_PAIRS_NAMED = 6
_NAME_THEM = f"{option('lat')} and {option('lon')}"


class Columns(Protocol):
    """A table whose columns can be fetched one at a time."""

    @property
    def names(self) -> list[str]: ...

    def __len__(self) -> int: ...

    def column(self, name: str) -> pa.Array: ...


class FrameColumns:
    """A DataFrame's columns, but for its active geometry, as Arrow arrays."""

    def __init__(self, frame: Any) -> None:
        self.frame = frame
        geometry = frame.active_geometry_name if hasattr(type(frame), "to_crs") else None
        self._positions = [
            at for at, label in enumerate(frame.columns) if geometry is None or label != geometry
        ]
        self.names = [str(frame.columns[at]) for at in self._positions]

    def __len__(self) -> int:
        return len(self.frame)

    def series(self, position: int) -> Any:
        """The pandas column at `position` in `names`."""
        return self.frame.iloc[:, self._positions[position]]

    def column(self, name: str) -> pa.Array:
        """The column called `name`."""
        return self.column_at(self.names.index(name))

    def column_at(self, position: int) -> pa.Array:
        """The column at `position` in `names`. One of mixed or unusual types comes as text."""
        series = self.series(position)
        try:
            values = pa.array(series, from_pandas=True)
        except (pa.ArrowException, OverflowError, TypeError):
            values = None
        # Periods and intervals would otherwise be written as the numbers that pandas stores them as.
        if values is None or "extension<pandas." in str(values.type):
            texts = np.array(list(map(str, series)), dtype=object)
            values = pa.array(texts, pa.string(), mask=np.asarray(series.isna()))
        if isinstance(values, pa.ChunkedArray):
            values = values.combine_chunks()
        return values.dictionary_decode() if pa.types.is_dictionary(values.type) else values


class Located(NamedTuple):
    """A table's locations, and the columns that they came from."""

    features: Features
    columns: tuple[str, ...]
    is_wkt: bool = False


class NoLocationsError(InputError):
    """Nothing in the table looks like a location."""


def locate_in_table(
    table: Columns, *, order: str | None, lat: str | None, lon: str | None, crs: CRS | None
) -> Located:
    """Read the locations of `table`, or say which option would settle where they are."""
    if len(table) == 0:
        raise InputError("The input has no rows.")
    if lat is not None or lon is not None:
        x, y = _named_columns(table.names, lat, lon)
        return _from_pair_text(table, x, order, crs) if x == y else _from_two(table, x, y, crs)

    pairs = spellings.coordinate_pairs(table.names)
    if geometry := [name for name in table.names if spellings.is_wkt_name(name) and _holds_wkt(table, name)]:
        if pairs:
            notice(f"Locations come from column {geometry[-1]!r}. To use others, set {_NAME_THEM}.")
        return _from_wkt(table, geometry[-1], crs)
    if pairs:
        pair = _best_pair(pairs, crs)
        x_first = table.names.index(pair.x) < table.names.index(pair.y)
        if pair.kind == "xy" and order == ("latlon" if x_first else "lonlat"):
            raise InputError(
                f"By name {pair.x!r} is the longitude, but by order={order!r} it is the latitude. "
                f"Say which with {_NAME_THEM}."
            )
        return _from_two(table, pair.x, pair.y, crs)
    return _locate_by_content(table, order, crs)


def numeric_columns(table: Columns) -> list[str]:
    """The columns that hold numbers, or text that is mostly numbers."""

    def is_numeric(values: pa.Array) -> bool:
        if is_text(values):
            return _mostly(values, r"^\s*[-+−]?[\d.,]*\d\.?([eE][-+]?\d+)?\s*$")
        return pa.types.is_integer(values.type) or pa.types.is_floating(values.type)

    return [name for name in table.names if is_numeric(table.column(name))]


def _named_columns(names: Sequence[str], lat: str | None, lon: str | None) -> tuple[str, str]:
    """The x and y columns. If only one is named, its partner is found by spelling."""
    x, y = (None if name is None else spellings.find_column(names, name) for name in (lon, lat))
    if x is not None and y is not None:
        return x, y
    partners = [pair for pair in spellings.coordinate_pairs(names) if pair.x == x or pair.y == y]
    if len(partners) != 1:
        raise InputError(f"Name both coordinate columns, with {_NAME_THEM}.")
    return partners[0].x, partners[0].y


def _best_pair(pairs: list[spellings.ColumnPair], crs: CRS | None) -> spellings.ColumnPair:
    latitudes = [pair.y for pair in pairs[:_PAIRS_NAMED]]
    hemispheres = {spellings.companions(latitudes, name, "lat").get("hemisphere") for name in latitudes}
    pairs = [pair for pair in pairs if pair.y not in hemispheres]
    plainly_meant = "xy" if crs is not None and crs.is_projected else "lonlat"
    best = [pair for pair in pairs if pair.kind == plainly_meant] or pairs
    if len(best) > 1:
        readings = "; ".join(f"{pair.y!r} and {pair.x!r}" for pair in best[:_PAIRS_NAMED])
        raise InputError(f"Several pairs of columns could be the location: {readings}. Set {_NAME_THEM}.")
    if len(pairs) > 1:
        notice(f"Locations come from {best[0].y!r} and {best[0].x!r}. To use others, set {_NAME_THEM}.")
    return best[0]


def _locate_by_content(table: Columns, order: str | None, crs: CRS | None) -> Located:
    whole = [name for name in table.names if _holds_wkt(table, name) or _holds_pairs(table, name)]
    if len(whole) > 1:
        raise InputError(
            f"Several columns could be the location: {spellings.list_names(whole)}. "
            f"Give the one that you mean to both {_NAME_THEM}."
        )
    if whole:
        return _from_pair_text(table, whole[0], order, crs)
    two = table.names if len(table.names) == 2 and order is not None else numeric_columns(table)
    if len(two) == 2 and order is not None:
        x, y = two if order == "lonlat" else two[::-1]
        return _from_two(table, x, y, crs)
    if len(two) == len(table.names) == 2:
        first, second = (parse_angles(table.column(name)[:1], name, "lon")[0] for name in two)
        raise NoLocationsError(str(order_needed(first, second)))
    raise NoLocationsError(
        f"Found no locations: no geometry, and no latitude and longitude among the columns "
        f"({spellings.list_names(table.names)}). Name them with {_NAME_THEM}."
    )


def _from_two(table: Columns, x: str, y: str, crs: CRS | None) -> Located:
    for name in (x, y):
        spellings.find_column(table.names, name)  # Refuses a name that two columns share.
    if crs is not None and not crs.is_geographic:
        return Located(_points(table.column(x), table.column(y), x, y, crs), (x, y))
    lat = read_angles(table.names, table.column, y, "lat")
    return Located(Features(crs, xy=(read_angles(table.names, table.column, x, "lon"), lat)), (x, y))


def _points(x: pa.Array, y: pa.Array, x_name: str, y_name: str, crs: CRS | None) -> Features:
    if crs is None or crs.is_geographic:
        lat = parse_angles(y, y_name, "lat")
        return Features(crs, xy=(parse_angles(x, x_name, "lon"), lat))
    return Features(crs, xy=(parse_numbers(x, x_name), parse_numbers(y, y_name)))


def _from_pair_text(table: Columns, name: str, order: str | None, crs: CRS | None) -> Located:
    if _holds_wkt(table, name):
        return _from_wkt(table, name, crs)
    text = pc.cast(table.column(name), pa.string())
    first, second, unreadable = split_pair_text(text)
    if unreadable.any():
        raise InputError(
            f"Column {name!r} has text that isn't a pair of coordinates in "
            f"{name_rows(np.flatnonzero(unreadable))}, such as {text[unreadable.argmax()].as_py()[:60]!r}."
        )
    order = order or spellings.order_in_name(name) or _only_possible_order(first, second, name)
    x, y = (first, second) if order == "lonlat" else (second, first)
    return Located(_points(x, y, name, name, crs), (name,))


def _only_possible_order(first: pa.Array, second: pa.Array, name: str) -> str:
    """Hemisphere letters, or values that mostly pass 90, leave one reading. One stray value doesn't."""
    if matches(first, "[NS北南]").any() != matches(second, "[NS北南]").any():
        return "latlon" if matches(first, "[NS北南]").any() else "lonlat"
    a, b = (parse_angles(half.drop_null(), name, "lon") for half in (first, second))
    for order, lat, lon in (("latlon", a, b), ("lonlat", b, a)):
        if len(a) and (np.abs(lat) <= 90).all() and (np.abs(lon) > 90).mean() > 0.1:
            notice(f"Column {name!r} is read with order={order!r}: the other way, latitudes would pass 90.")
            return order
    raise order_needed(a[0], b[0]) if len(a) else InputError(f"Column {name!r} is empty.")


def _from_wkt(table: Columns, name: str, crs: CRS | None) -> Located:
    text = pc.utf8_trim_whitespace(table.column(name))
    codes = pc.struct_field(pc.extract_regex(text, r"(?i)^SRID=(?P<code>\d+);"), 0).drop_null().unique()
    if crs is None and len(codes) > 1:
        raise InputError(f"Column {name!r} mixes several SRIDs. Convert it to one CRS.")
    if crs is None and len(codes):
        crs = read_crs(f"EPSG:{codes[0]}")
    text = pc.replace_substring_regex(text, r"(?i)^SRID=\d+;|^(NULL|NONE|NA|N/A|NAN)$", "")
    too_deep = pc.count_substring(text, "COLLECTION", ignore_case=True).fill_null(0).to_numpy() > 100
    readable = pc.if_else(too_deep, None, text).to_numpy(zero_copy_only=False)
    with np.errstate(invalid="ignore"):
        shapes = shapely.from_wkt(readable, on_invalid="ignore")
    unreadable = shapely.is_missing(shapes) & matches(text, ".")
    if unreadable.any():
        raise InputError(f"Column {name!r} isn't valid WKT in {name_rows(np.flatnonzero(unreadable))}.")
    return Located(Features(crs, shapes=shapes), (name,), is_wkt=True)


def _sample(values: pa.Array) -> pa.Array:
    filled = values.drop_null()[: 20 * _SAMPLE_ROWS]
    return filled.filter(matches(filled, r"\S"))[:_SAMPLE_ROWS]


def _mostly(values: pa.Array, pattern: str) -> bool:
    sample = _sample(values)
    return bool(2 * matches(sample, pattern).sum() > len(sample))


def _holds_wkt(table: Columns, name: str) -> bool:
    values = table.column(name)
    return is_text(values) and _mostly(values, WKT_START)


def _holds_pairs(table: Columns, name: str) -> bool:
    values = table.column(name)
    if not is_text(values):
        return False
    # "12,5" is one number and "3/4" a fraction, unless the column's name says that it holds a location.
    if not (spellings.is_location_name(name) or _mostly(values, r"\d[.,°]\s?\d.*[,;/| ].*\d[.,°]\s?\d")):
        return False
    first, _, unreadable = split_pair_text(_sample(values))
    return bool(len(first) - first.null_count > unreadable.sum())
