"""What a file holds: the form in which every format is read and written."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from geocluster.arrays import Ints
from geocluster.coordinates.features import Features
from geocluster.coordinates.tables.columns import list_names, matching_columns
from geocluster.errors import InputError, option
from geocluster.keywords import LAYER_MARK
from geocluster.layers.column import Column, Kind
from geocluster.layers.geometry_column import GeometryColumn
from geocluster.notices import notice

SHAPEFILE_NAME_BYTES = 10


@dataclass(frozen=True)
class ReadRequest:
    """What the user said about the file to read. `columns` are names that its header must hold."""

    layer: str | None = None
    encoding: str | None = None
    columns: tuple[str, ...] = ()
    crs_is_given: bool = False


class Join(NamedTuple):
    """A table took its shapes from boundaries, by the column `codes`."""

    codes: str
    marker: str | None = None  # This column is False for each boundary that had no row, if there were any.


@dataclass(frozen=True)
class Contents:
    """Attribute columns and geometry, with the facts that let a file be written back as it came."""

    columns: dict[str, Column]
    n_rows: int
    features: Features | None = None
    curves: pa.Array | None = None  # The original WKB of curves, which `features` has straightened.
    id_column: str | None = None  # This column holds the features' own ids.
    location_columns: tuple[str, ...] = ()  # A table's geometry was read from these columns.
    wkt_column: str | None = None
    decimal_mark: str | None = None
    byte_order_mark: bool = False  # The table's text began with one, which Excel needs to read UTF-8.
    geometry_name: str | None = None
    source: Path | None = None
    layer_name: str | None = None
    unread: str | None = None  # This names what else the file holds, which saving over it would delete.
    on_earth: bool = True  # Planar data with no CRS has no place on the Earth.
    join: Join | None = None

    def __len__(self) -> int:
        return self.n_rows

    @property
    def names(self) -> list[str]:
        """The names of the attribute columns."""
        return list(self.columns)

    def column(self, name: str) -> pa.Array:
        """The values of one column."""
        column = self.columns[name]
        return column.text() if column.kind is Kind.JSON else column.values

    def take(self, rows: Ints) -> "Contents":
        """Some of the rows of a table that has no geometry."""
        columns = {name: replace(each, values=each.values.take(rows)) for name, each in self.columns.items()}
        return replace(self, columns=columns, n_rows=len(rows))

    def is_category(self, name: str) -> bool:
        """Whether the input declared the column to be a category, as pandas, Arrow and coded domains do."""
        return self.columns[name].categories is not None

    def with_categories(self, names: Collection[str]) -> "Contents":
        """These contents, with some columns declared to be categories. Names that they lack are ignored."""
        declared = {
            name: column.as_category()
            for name, column in self.columns.items()
            if name in names and column.categories is None
        }
        return replace(self, columns=self.columns | declared)

    def beside_geometry(self) -> dict[str, Column]:
        """The columns for a format with one geometry of its own, which a WKT column would only repeat."""
        return {
            name: column.scalars() if isinstance(column, GeometryColumn) else column
            for name, column in self.columns.items()
            if name != self.wkt_column
        }

    def name_for_geometry(self, taken: Collection[str]) -> str:
        """The name "geometry", unless a column has it. Then the geometry keeps the name that it came with."""
        is_free = free_name("geometry", taken) == "geometry"
        return "geometry" if is_free else free_name(self.geometry_name or "geometry", taken)


def free_name(name: str, taken: Iterable[str], max_bytes: int | None = None) -> str:
    """`name`, with a number added if it is taken in any letter case, and cut to `max_bytes` of UTF-8.

    >>> free_name("cluster", ["Cluster", "cluster_1"]), free_name("都道府県", [], 10)
    ('cluster_2', '都道府')
    """
    folded = {each.casefold() for each in taken}
    suffixes = (f"_{number}" if number else "" for number in count())
    candidates = (
        name.encode()[: max_bytes and max_bytes - len(suffix)].decode(errors="ignore").rstrip() + suffix
        for suffix in suffixes
    )
    return next(each for each in candidates if each.casefold() not in folded)


def distinct_names(columns: dict[str, Column], max_bytes: int | None = None) -> dict[str, Column]:
    """Rename columns for a format that ignores letter case or limits length. Names that fit come first."""
    names: dict[str, str] = {}
    for name in sorted(columns, key=lambda each: max_bytes is not None and len(each.encode()) > max_bytes):
        names[name] = free_name(name or "column", names.values(), max_bytes)
    if changed := [f"{name!r} to {names[name]!r}" for name in columns if names[name] != name]:
        notice(f"Columns renamed to fit the format: {', '.join(changed)}.")
    return {names[name]: column for name, column in columns.items()}


class SeveralLayersError(InputError):
    """A file has several layers, which are `names`, and none was chosen."""

    names: Sequence[str] = ()


def choose_layer(names: Sequence[str], likely: Sequence[str], wanted: str | None, noun: str = "layer") -> str:
    """The layer that the user named, or else the only `likely` one."""
    if wanted is not None:
        if len(found := matching_columns(names, str(wanted))) != 1:
            raise InputError(f"There is no {noun} {wanted!r}. The file has: {list_names(names)}.")
        return found[0]
    if not likely:
        raise InputError("The input has no rows.")
    if len(likely) > 1:
        error = SeveralLayersError(
            f"The file has several {noun}s: {list_names(likely)}. Choose one with {option('layer')} for the "
            f"input, or end any file's path with {LAYER_MARK}{likely[0]}"
        )
        error.names = likely
        raise error
    return likely[0]
