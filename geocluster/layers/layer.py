"""A layer: its rows as they came, where each one is, and the columns added since."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from pyproj import CRS

from geocluster.arrays import Bools, Floats
from geocluster.coordinates.crs import to_lonlat
from geocluster.coordinates.features import Features
from geocluster.coordinates.tables.columns import find_column
from geocluster.coordinates.tables.locating import Columns, FrameColumns
from geocluster.coordinates.tables.text import parse_numbers
from geocluster.errors import InputError
from geocluster.layers import frames
from geocluster.layers.column import column_from_array
from geocluster.layers.contents import SHAPEFILE_NAME_BYTES, Contents, Join, free_name
from geocluster.layers.edits import edited_contents
from geocluster.layers.location_cells import follow_geometry

if TYPE_CHECKING:
    from geopandas import GeoDataFrame
    from pandas import DataFrame


@dataclass(frozen=True, eq=False, repr=False)
class Layer:
    """What `open_layer` returns. It never changes.

    `coordinates` is (n, 2) longitude and latitude in WGS84 degrees, or (n, p) numbers if `planar`, with
    NaN where a row has no location. `crs` is the layer's own; it is None for planar coordinates that are
    no place on the Earth. `compared_columns` names the attributes that `coordinates` holds, if it holds any.
    """

    coordinates: Floats
    planar: bool
    crs: CRS | None
    _contents: Contents
    _frame: FrameColumns | None = None  # A DataFrame's columns stay in it until they are written.
    _added: Mapping[str, np.ndarray] = field(default_factory=dict)
    compared_columns: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.coordinates)

    def __repr__(self) -> str:
        return f"<Layer of {len(self):,} rows and {len(self.column_names)} columns>"

    @property
    def column_names(self) -> list[str]:
        """The attribute columns, in order. Geometry isn't one."""
        own = self.table.names
        return [*own, *(name for name in self._added if name not in own)]

    @property
    def features(self) -> Features | None:
        """The rows' geometry, if they have any."""
        return self._contents.features

    @property
    def byte_order_mark(self) -> bool:
        """Whether the input's text began with one. Tables that are written beside it then do too."""
        return self._contents.byte_order_mark

    @property
    def axis_names(self) -> list[str]:
        """A name for each column of `coordinates`."""
        names = self.compared_columns or self._contents.location_columns
        return list(names) if len(names) == self.coordinates.shape[1] else ["x", "y"]

    def column(self, name: str) -> pa.Array:
        """One of `column_names`, as an Arrow array."""
        return column_from_array(self._added[name]).values if name in self._added else self.table.column(name)

    def numbers(self, column: str) -> Floats:
        """A column as floats, NaN where it is empty. Text is read as the table spells its numbers."""
        name = find_column(self.column_names, column)
        return np.array(parse_numbers(self.column(name), name, self._contents.decimal_mark))

    def values(self, column: str) -> np.ndarray:
        """A column for grouping by. With missing values it is an object array, and they are None."""
        name = find_column(self.column_names, column)
        if name in self._added:
            series = frames.series_values(self._added[name])
        elif self._frame is not None:
            series = self._frame.series(self._frame.names.index(name))
        else:
            series = frames.pandas_values(self._contents.columns[name])
        return frames.plain_array(series)

    def free_name(self, name: str, also_taken: Sequence[str] = ()) -> str:
        """`name`, with a suffix if a column has it in any letter case. The suffix survives a shapefile."""
        taken = [*self.column_names, *also_taken, self._contents.geometry_name or "geometry"]
        if self._frame is not None:
            taken += [str(level) for level in self._frame.frame.index.names]
        fits = len(name.encode()) <= SHAPEFILE_NAME_BYTES
        return free_name(name, taken, SHAPEFILE_NAME_BYTES if fits else None)

    def with_columns(self, columns: Mapping[str, Any]) -> "Layer":
        """This layer plus new columns. A masked value is written as null."""
        added = {name: np.asanyarray(values) for name, values in columns.items()}
        for name, values in added.items():
            if not name.strip() or self.free_name(name) != name.rstrip():
                raise InputError(f"The layer has a column {name!r} already, or that name is blank.")
            if values.shape != (len(self),):
                raise InputError(f"Column {name!r} has shape {values.shape}, for {len(self):,} rows.")
        return replace(self, _added={**self._added, **added})

    def with_values(self, column: str, values: np.ndarray) -> "Layer":
        """This layer, with other `values` in one of its columns."""
        return replace(self, _added={**self._added, column: values})

    def with_categories(self, names: Sequence[str]) -> "Layer":
        """This layer, with those of these columns that it has declared to be categories."""
        return replace(self, _contents=self._contents.with_categories(names))

    def placed_by(self, names: Sequence[str]) -> "Layer":
        """This layer, whose geometry was once read from the columns `names`. They follow any moved rows."""
        crs = None if self.features is None else self.features.crs
        return replace(self, _contents=follow_geometry(self._contents, tuple(names), crs))

    def without(self, names: Sequence[str]) -> "Layer":
        """This layer, less some of the input's own columns."""
        columns = {name: column for name, column in self._contents.columns.items() if name not in names}
        if (frame := self._frame) is not None:
            frame = FrameColumns(frame.frame.iloc[:, [str(each) not in names for each in frame.frame]])
        return replace(self, _contents=replace(self._contents, columns=columns), _frame=frame)

    def with_edits(self, edited: "DataFrame") -> "Layer":
        """The layer to write for `edited`, a changed `to_frame()`. Other columns keep their exact types."""
        contents = edited_contents(self.contents(), self.to_frame(), edited, restore=self._frame is None)
        return Layer.holding(contents)

    @classmethod
    def holding(cls, contents: Contents, frame: FrameColumns | None = None) -> "Layer":
        """A layer whose rows needn't be placed, because it is only written or only has attributes."""
        return cls(np.zeros((len(contents), 1)), True, None, contents, frame)

    def to_frame(self) -> "GeoDataFrame":
        """A GeoDataFrame with the input's index, columns and CRS; a DataFrame if there is no geometry."""
        return frames.to_frame(self._contents, self._frame, self._added)

    def to_lonlat(self, rows: Floats) -> Floats | None:
        """Rows like `coordinates`, such as centres, as WGS84 (lon, lat). None if the layer has no `crs`."""
        if self.crs is None:
            return None
        rows = np.asarray(rows, dtype=np.float64)
        return np.column_stack(to_lonlat(rows[:, 0], rows[:, 1], self.crs)) if self.planar else rows

    def contents(self) -> Contents:
        """Everything that a file of this layer holds."""
        columns = self._contents.columns if self._frame is None else frames.columns_of(self._frame)
        added = {name: column_from_array(values) for name, values in self._added.items()}
        return replace(self._contents, columns=columns | added)

    @property
    def decimal_mark(self) -> str | None:
        """How the table's text spells decimals, if its coordinates tell."""
        return self._contents.decimal_mark

    @property
    def location_columns(self) -> tuple[str, ...]:
        """The columns that the rows' geometry was read from, if the input was a table."""
        return self._contents.location_columns

    @property
    def join(self) -> Join | None:
        """How the rows got their shapes, if from boundaries."""
        return self._contents.join

    def joined_by(self, join: Join) -> "Layer":
        """This layer, whose shapes once came from boundaries."""
        return replace(self, _contents=replace(self._contents, join=join))

    @property
    def added_rows(self) -> Bools:
        """Which rows stand for boundaries that the table had no row for."""
        if self.join is None or self.join.marker not in self.column_names:
            return np.zeros(len(self), dtype=bool)
        return np.array(
            [each is False for each in self.column(str(self.join.marker)).to_pylist()], dtype=bool
        )

    @property
    def table(self) -> Columns:
        """The input's own columns."""
        return self._contents if self._frame is None else self._frame
