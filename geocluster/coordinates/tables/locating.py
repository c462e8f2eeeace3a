"""Find the locations in a table: two coordinate columns, one column of pairs, or one of geometry."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely
from pyproj import CRS

from geocluster.coordinates.degrees import order_needed
from geocluster.coordinates.features import Features
from geocluster.coordinates.markers import is_marker_position
from geocluster.coordinates.survey import MOST_IMPOSSIBLE_PERCENT
from geocluster.coordinates.tables import columns as spellings
from geocluster.coordinates.tables.axes import x_runs_north
from geocluster.coordinates.tables.geometry_cells import (
    WKT,
    geometry_encoding,
    holds_more_than_geometry,
    read_geometry_cells,
)
from geocluster.coordinates.tables.split_angles import read_angles
from geocluster.coordinates.tables.text import (
    Unreadable,
    is_text,
    matches,
    mostly_match,
    parse_angles,
    parse_numbers,
    report_unreadable,
    sample_filled,
    split_pair_text,
)
from geocluster.errors import InputError, option
from geocluster.notices import notice

_PAIRS_NAMED = 6
_NAME_THEM = f"{option('lat')} and {option('lon')}"


class Columns(Protocol):
    """A table whose columns can be fetched one at a time."""

    @property
    def names(self) -> list[str]: ...

    def __len__(self) -> int: ...

    def column(self, name: str) -> pa.Array: ...

    def is_category(self, name: str) -> bool: ...


class FrameColumns:
    """A DataFrame's columns, but for its active geometry, as Arrow arrays."""

    def __init__(self, frame: Any) -> None:
        self.frame = frame
        geometry = frame.active_geometry_name if hasattr(type(frame), "to_crs") else None
        labels = frame.columns.tolist()
        self._positions = [at for at, label in enumerate(labels) if geometry is None or label != geometry]
        self.names = [str(labels[at]) for at in self._positions]

    def __len__(self) -> int:
        return len(self.frame)

    def series(self, position: int) -> Any:
        """The pandas column at `position` in `names`."""
        return self.frame.iloc[:, self._positions[position]]

    def column(self, name: str) -> pa.Array:
        """The column called `name`. Shapely objects come as WKB, and dictionaries as JSON."""
        series = self.series(position := self.names.index(name))
        if series.dtype.kind == "O" and series.dtype.name in ("object", "geometry") and len(series):
            missing, cells = np.asarray(series.isna()), np.asarray(series)
            first, cells = cells[missing.argmin()], np.where(missing, np.array(None), cells)
            if isinstance(first, shapely.Geometry) and shapely.is_valid_input(cells).all():
                return pa.array(shapely.to_wkb(cells, include_srid=True), pa.large_binary())
            if isinstance(first, dict) and "type" in first:
                return pa.array([json.dumps(cell, default=str, skipkeys=True) for cell in cells])
        return self.column_at(position)

    def is_category(self, name: str) -> bool:
        """Whether the column's type declares its values to be categories."""
        return str(self.series(self.names.index(name)).dtype).startswith(("category", "dictionary"))

    def column_at(self, position: int) -> pa.Array:
        """The column at `position` in `names`. One of mixed or unusual types comes as text."""
        series = self.series(position)
        try:
            values = pa.array(series, from_pandas=True)
        except (pa.ArrowException, OverflowError, TypeError, UnicodeError):
            values = None
        # Periods and intervals would otherwise be written as the numbers that pandas stores them as.
        if values is None or "extension<pandas." in str(values.type):
            texts = np.array(list(map(str, series)), dtype=object)
            try:
                values = pa.array(texts, pa.string(), mask=np.asarray(series.isna()))
            except UnicodeError:
                raise InputError(
                    f"Column {self.names[position]!r} has text that isn't valid Unicode."
                ) from None
        if isinstance(values, pa.ChunkedArray):
            values = values.combine_chunks()
        return values.dictionary_decode() if pa.types.is_dictionary(values.type) else values


class Located(NamedTuple):
    """A table's locations, and the columns that they came from."""

    features: Features
    columns: tuple[str, ...]
    is_geometry: bool = False  # The one column holds whole geometries, not coordinates.
    is_redundant: bool = False  # The features hold everything that this column does.
    unreadable: Sequence[Unreadable] = ()  # These cells gave no location.


class NoLocationsError(InputError):
    """Nothing in the table looks like a location."""


class _Options(NamedTuple):
    order: str | None
    crs: CRS | None
    unreadable: list[Unreadable]


def locate_in_table(
    table: Columns,
    *,
    order: str | None = None,
    lat: str | None = None,
    lon: str | None = None,
    crs: CRS | None = None,
) -> Located:
    """Read the locations of `table`, or say which option would settle where they are."""
    if len(table) == 0:
        raise InputError("The input has no rows.")
    options = _Options(order, crs, [])
    return _locate(table, lat, lon, options)._replace(unreadable=options.unreadable)


def _locate(table: Columns, lat: str | None, lon: str | None, options: _Options) -> Located:
    order, crs, _ = options
    if lat is not None or lon is not None:
        x, y = _named_columns(table.names, lat, lon)
        return _from_one(table, x, options) if x == y else _from_two(table, x, y, options, named=True)

    pairs = spellings.coordinate_pairs(table.names)
    encodings = {
        name: geometry_encoding(table.column(name)) for name in filter(spellings.is_wkt_name, table.names)
    }
    # Coordinate columns come before WKB and GeoJSON, which a database adds to them in a CRS of its own.
    if geometry := [name for name, found in encodings.items() if found == WKT or (found and not pairs)]:
        if pairs or len(geometry) > 1:
            notice(f"Locations come from column {geometry[-1]!r}. To use others, set {_NAME_THEM}.")
        return _from_one(table, geometry[-1], options)
    if pairs:
        pair = _best_pair(pairs, crs)
        x_first = table.names.index(pair.x) < table.names.index(pair.y)
        if pair.kind == "xy" and order == ("latlon" if x_first else "lonlat"):
            raise InputError(
                f"By name {pair.x!r} is the longitude, but by order={order!r} it is the latitude. "
                f"Say which with {_NAME_THEM}."
            )
        return _from_two(table, pair.x, pair.y, options, named=order is not None)
    return _locate_by_content(table, options)


def numeric_columns(table: Columns) -> list[str]:
    """The columns that hold numbers, or text that is mostly numbers."""
    return [name for name in table.names if _is_numeric(table.column(name))]


def _is_numeric(values: pa.Array) -> bool:
    if is_text(values):
        return mostly_match(values, r"^\s*[-+−]?[\d.,]*\d\.?([eE][-+]?\d+)?\s*$")
    return pa.types.is_integer(values.type) or pa.types.is_floating(values.type)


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


def _locate_by_content(table: Columns, options: _Options) -> Located:
    order = options.order
    encodings = {name: geometry_encoding(table.column(name)) for name in table.names}
    whole = [name for name in table.names if encodings[name] == WKT or _holds_pairs(table, name)]
    whole = whole or [name for name in table.names if encodings[name]]
    if len(whole) > 1:
        raise InputError(
            f"Several columns could be the location: {spellings.list_names(whole)}. "
            f"Give the one that you mean to both {_NAME_THEM}."
        )
    if whole:
        return _from_one(table, whole[0], options)
    two = table.names if len(table.names) == 2 and order is not None else numeric_columns(table)
    if len(two) == 2 and order is not None:
        x, y = two if order == "lonlat" else two[::-1]
        return _from_two(table, x, y, options, named=True)
    if len(two) == len(table.names) == 2:
        first, second = (parse_angles(table.column(name)[:1], name, "lon")[0] for name in two)
        raise NoLocationsError(str(order_needed(first, second)))
    raise NoLocationsError(
        f"Found no locations: no geometry, and no latitude and longitude among the columns "
        f"({spellings.list_names(table.names)}). Name them with {_NAME_THEM} or, for a table of codes, set "
        f"{option('boundaries')}."
    )


def _from_two(table: Columns, x: str, y: str, options: _Options, *, named: bool) -> Located:
    _, crs, unreadable = options
    for name in (x, y):
        spellings.find_column(table.names, name)  # Refuses a name that two columns share.
    if crs is None or crs.is_geographic:
        lat = read_angles(table.names, table.column, y, "lat", unreadable)
        lon = read_angles(table.names, table.column, x, "lon", unreadable)
        return Located(Features(crs, xy=(lon, lat)), (x, y))
    first, second = (parse_numbers(table.column(name), name, None, unreadable) for name in (x, y))
    if x_runs_north(first, second, (x, y), crs, chosen_by_user=named):
        return Located(Features(crs, xy=(second, first)), (y, x))
    return Located(Features(crs, xy=(first, second)), (x, y))


def _from_one(table: Columns, name: str, options: _Options) -> Located:
    order, crs, unreadable = options
    values = table.column(name)
    if encoding := geometry_encoding(values):
        features = read_geometry_cells(values, name, crs, unreadable)
        return Located(
            features, (name,), True, not (unreadable or holds_more_than_geometry(values, encoding))
        )
    try:
        text = pc.cast(values, pa.string())
    except pa.ArrowException:
        raise InputError(f"Column {name!r} holds {values.type}, not coordinates or geometry.") from None
    first, second, no_pair = split_pair_text(text)
    problem = f"Column {name!r} has text that isn't a pair of coordinates"
    report_unreadable(text, no_pair, problem, None if first.null_count == len(first) else unreadable)
    order = order or spellings.order_in_name(name) or _only_possible_order(first, second, name)
    x, y = (first, second) if order == "lonlat" else (second, first)
    if crs is None or crs.is_geographic:
        lat = parse_angles(y, name, "lat", unreadable)
        xy = parse_angles(x, name, "lon", unreadable), lat
    else:
        xy = parse_numbers(x, name, None, unreadable), parse_numbers(y, name, None, unreadable)
    return Located(Features(crs, xy=xy), (name,))


def _only_possible_order(first: pa.Array, second: pa.Array, name: str) -> str:
    """The axis order of a column of pairs, if hemisphere letters or many values past 90 settle it."""
    n_first, n_second = (matches(half, "[NS北南]").sum() for half in (first, second))
    if _few(min(n_first, n_second), max(n_first, n_second)) and n_first != n_second:
        return "latlon" if n_first > n_second else "lonlat"
    a, b = (parse_angles(half, name, "lon", []) for half in (first, second))
    usable = ~(np.isnan(a) | np.isnan(b) | is_marker_position(a, b) | is_marker_position(b, a))
    a, b = a[usable], b[usable]
    for order, lat, lon in (("latlon", a, b), ("lonlat", b, a)):
        if len(a) and _few((np.abs(lat) > 90).sum(), len(a)) and (np.abs(lon) > 90).mean() > 0.1:
            notice(f"Column {name!r} is read with order={order!r}: the other way, latitudes would pass 90.")
            return order
    if len(a):
        raise order_needed(a[0], b[0])
    raise InputError(f"Column {name!r} has no pair of coordinates that could be a place.")


def _few(count: int, total: int) -> bool:
    return 100 * count <= MOST_IMPOSSIBLE_PERCENT * total


def _holds_pairs(table: Columns, name: str) -> bool:
    values = table.column(name)
    if not is_text(values):
        return False
    # "12,5" is one number and "3/4" a fraction, unless the column's name says that it holds a location.
    if not (spellings.is_location_name(name) or mostly_match(values, r"\d[.,°]\s?\d.*[,;/| ].*\d[.,°]\s?\d")):
        return False
    first, _, unreadable = split_pair_text(sample_filled(values))
    return bool(len(first) - first.null_count > unreadable.sum())
