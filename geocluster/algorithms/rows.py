"""Rows, with whichever parts they have beside their coordinates. Estimators and `cluster` both use these."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from geocluster.algorithms.current_plan import CurrentPlan, Pins
from geocluster.arrays import Bools, Floats, Ints
from geocluster.coordinates.inputs import is_frame
from geocluster.errors import ROWS, InputError, concerning, option
from geocluster.geometry.attributes.scores import missing_rows, with_idle_gaps_filled
from geocluster.geometry.units import is_duration, read_duration
from geocluster.geometry.weights import aligned
from geocluster.methods.base import Method

if TYPE_CHECKING:
    from scipy.sparse import csr_array

    from geocluster.columns.times.rows import Times
    from geocluster.coordinates.features import Features
    from geocluster.coordinates.tables.locating import Columns


class Footprints(NamedTuple):
    """What tells which rows touch: the user's graph, or else their shapes, or else their places."""

    places: Floats | None = None  # These are (lon, lat) if `on_earth`, and else x and y.
    on_earth: bool = False
    shapes: np.ndarray | None = None
    graph: "csr_array | None" = None

    @property
    def tell_neighbours(self) -> bool:
        """Whether anything is known."""
        return self.places is not None or self.graph is not None

    def with_shapes(self, features: "Features | None", *, on_earth: bool) -> "Footprints":
        """These, with the rows' lines and polygons: in degrees if `on_earth`, and else as they are."""
        if features is None or features.xy is not None:
            return self
        from geocluster.coordinates.world_map import shapes_on_world_map

        return self._replace(
            shapes=shapes_on_world_map(features) if on_earth else features.placed_only().shapes
        )

    def covering(self, members: Ints) -> Ints:
        """Those of the `members` whose polygons cover others of them, and so would touch them all."""
        if self.shapes is None or self.graph is not None:
            return members[:0]
        from geocluster.geometry.adjacency.parents import covering_rows

        return members[covering_rows(self.shapes[members])]

    def take(self, members: Ints | slice) -> "Footprints":
        """Those of some of the rows."""
        graph = None if self.graph is None else self.graph[members][:, members]
        return Footprints(_taken(self.places, members), self.on_earth, _taken(self.shapes, members), graph)


@dataclass(frozen=True, eq=False, kw_only=True)
class Rows:
    """Each part is None unless the method's options call for it."""

    weights: Floats | None = None
    attributes: dict[str, np.ndarray] | None = None
    fills_gaps: bool = False  # A row that lacks an attribute gets an estimate of it.
    loads: dict[str, Floats] | None = None  # This is what each row takes of each column that has a limit.
    tested: dict[str, Floats] | None = None  # These are the figures to test against chance, by keyword.
    times: "Times | None" = None
    current: CurrentPlan | None = None
    pins: Pins | None = None
    outlines: "Features | None" = None  # These are the lines and polygons, in their own CRS.
    footprints: Footprints = field(default_factory=Footprints)

    def with_parts(
        self,
        method: Method,
        data: Any,
        table: "Columns | None",
        decimal_mark: str | None = None,
        located: Bools | None = None,
    ) -> Self:
        """Read what the options name, from the user's `data` and its `table` of columns, if it has one."""
        found = dict[str, Any]()
        if table is None and method.columns_read():
            raise InputError(f"The options name the column {method.columns_read()[0]!r}, so give a table.")
        if table is not None and (names := method.attribute_names()):
            with concerning("attributes"):
                columns = read_attributes(table, names, decimal_mark, method.nodata)
            found["attributes"] = {name: with_idle_gaps_filled(column) for name, column in columns.items()}
            found["fills_gaps"] = method.missing == "neighbours"
        if table is not None and (names := method.load_names()):
            found["loads"] = {}
            for name in names:
                with concerning("balanced" if name in method.measures() else "capacities"):
                    found["loads"][name] = _numbers(table, name, decimal_mark, method.nodata)
        if method.keeps_numbers() or method.together is not None:
            from geocluster.algorithms.planning.reading import read_plan  # It loads pandas.

            found["current"], found["pins"] = read_plan(method, data, table, self.pins)
        if method.tested():
            from geocluster.algorithms.chance.reading import read_tested

            found["tested"] = read_tested(method, data, table, decimal_mark)
        if method.time is not None:
            from geocluster.columns.times.rows import read_row_times

            eps_time_us = read_duration(method.eps_time, "eps_time") if is_duration(method.eps_time) else None
            with concerning("time"):
                given = aligned(method.time, data, "times")
                found["times"] = read_row_times(
                    given,
                    table,
                    time_format=method.time_format,
                    eps_time_us=eps_time_us,
                    located=located,
                    nodata=method.nodata,
                )
        if not isinstance(method.adjacency, str | None):
            from geocluster.geometry.adjacency.graph import read_adjacency

            index, n_rows = getattr(data, "index", None), len(data if table is None else table)
            graph = read_adjacency(method.adjacency, n_rows, None if callable(index) else index)
            found["footprints"] = Footprints(graph=graph)
        return replace(self, **found)

    def with_outlines(self, features: "Features | None") -> Self:
        """The same rows with their shapes, unless those are all points."""
        return self if features is None or features.xy is not None else replace(self, outlines=features)

    def incomplete(self, n_rows: int) -> Bools:
        """Which rows lack an attribute, a figure to test or a time, and so can't be clustered."""
        missing = (
            missing_rows(self.attributes)
            if self.attributes and not self.fills_gaps
            else np.zeros(n_rows, dtype=bool)
        )
        for values in (self.tested or {}).values():
            missing = missing | np.isnan(values)
        return missing if self.times is None else missing | self.times.missing

    def check(self, n_rows: int) -> None:
        """Refuse rows that can't be fitted."""
        if self.times is not None and len(self.times.values) != n_rows:
            raise InputError(f"{option('time')} has {len(self.times.values):,} values, for {n_rows:,} rows.")
        if (missing := self.incomplete(n_rows)).any():
            raise InputError(
                f"{'A value' if self.tested else 'An attribute'} or a time is missing in {ROWS}. "
                "Drop such rows, or use geocluster.cluster(), which keeps them with no cluster.",
                rows=np.flatnonzero(missing),
            )
        for name, loads in (self.loads or {}).items():
            if len(faulty := np.flatnonzero(~((loads >= 0) & (loads < np.inf)))):
                raise InputError(f"{name!r} is empty, negative or infinite in {ROWS}.", rows=faulty)

    def take(self, members: Ints | slice) -> "Rows":
        """The parts of some of the rows."""
        times = self.times
        return Rows(
            weights=_taken(self.weights, members),
            attributes=self.attributes and {name: each[members] for name, each in self.attributes.items()},
            fills_gaps=self.fills_gaps,
            loads=self.loads and {name: each[members] for name, each in self.loads.items()},
            tested=self.tested and {name: each[members] for name, each in self.tested.items()},
            times=times and times._replace(values=times.values[members], missing=times.missing[members]),
            current=self.current and self.current.take(members),
            pins=self.pins and self.pins.take(members),
            outlines=None if self.outlines is None else self.outlines.take(members),
            footprints=self.footprints.take(members),
        )


def _taken(values: np.ndarray | None, members: Ints | slice) -> np.ndarray | None:
    return None if values is None else values[members]


def columns_of(data: Any) -> "Columns | None":
    """The columns of an estimator's input, if it is a frame."""
    if not is_frame(data):
        return None
    from geocluster.coordinates.tables.locating import FrameColumns

    return FrameColumns(data)


def read_attributes(
    table: "Columns", names: list[str], decimal_mark: str | None, nodata: Any = None
) -> dict[str, np.ndarray]:
    """Each named column as floats or, if it is a category, as objects."""
    from geocluster.coordinates.tables.columns import find_column

    found = [find_column(table.names, name) for name in names]
    return {
        name: np.array(table.column(name).to_pylist(), dtype=object)
        if is_category(table, name)
        else _numbers(table, name, decimal_mark, nodata)
        for name in found
    }


def is_category(table: "Columns", name: str) -> bool:
    """Whether a column was declared a category, or holds no quantities."""
    from geocluster.columns.values import holds_categories

    return table.is_category(name) or holds_categories(table.column(name))


def _numbers(table: "Columns", wanted: str, decimal_mark: str | None, nodata: Any) -> Floats:
    from geocluster.columns.values import read_values
    from geocluster.coordinates.tables.columns import find_column

    name = find_column(table.names, wanted)
    return np.array(read_values(table.column(name), name, decimal_mark, nodata))
