"""What rows have beside their coordinates and weights: shapes, attributes, times, loads and neighbours."""

from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from geocluster.arrays import Bools, Floats, Ints
from geocluster.coordinates.inputs import is_frame
from geocluster.errors import ROWS, InputError, concerning, option
from geocluster.geometry.attributes.scores import missing_rows, with_idle_gaps_filled
from geocluster.geometry.units import is_duration, read_duration
from geocluster.geometry.weights import aligned
from geocluster.methods import Method

if TYPE_CHECKING:
    from scipy.sparse import csr_array

    from geocluster.coordinates.features import Features
    from geocluster.coordinates.tables.locating import Columns
    from geocluster.coordinates.times import Times


@dataclass(frozen=True, eq=False)
class Extras:
    """Each part is None unless the method's options call for it. `Sample` says what they hold."""

    attributes: dict[str, np.ndarray] | None = None
    amounts: Floats | None = None
    amount_names: tuple[str, ...] = ()
    times: "Times | None" = None
    adjacency: "csr_array | None" = None
    places: Floats | None = None
    on_earth: bool = False
    shapes: np.ndarray | None = None

    @classmethod
    def read(
        cls,
        method: Method,
        data: Any,
        table: "Columns | None",
        decimal_mark: str | None = None,
        located: Bools | None = None,
        *,
        keeps_coarse_times: bool = False,
    ) -> Self:
        """Read what the options name, from the user's `data` and its `table` of columns, if it has one."""
        options, found = method.options(), dict[str, Any]()
        if table is None and method.columns_read():
            raise InputError(f"The options name the column {method.columns_read()[0]!r}, so give a table.")
        if table is not None and (names := method.attribute_names()):
            with concerning("attributes"):
                found["attributes"] = read_attributes(table, names, decimal_mark, method.nodata)
        if table is not None and options.get("capacities"):
            with concerning("capacities"):
                found["amount_names"] = tuple(options["capacities"])
                found["amounts"] = np.array(
                    [_numbers(table, each, decimal_mark, method.nodata) for each in options["capacities"]]
                )
        if options.get("time") is not None:
            from geocluster.coordinates.times import read_row_times

            is_screened = is_duration(options["eps_time"]) and not keeps_coarse_times
            eps_time_us = read_duration(options["eps_time"], "eps_time") if is_screened else None
            with concerning("time"):
                found["times"] = read_row_times(
                    aligned(options["time"], data, "times"),
                    table,
                    time_format=options["time_format"],
                    eps_time_us=eps_time_us,
                    located=located,
                )
        if not isinstance(options.get("adjacency"), str | None):
            from geocluster.geometry.adjacency.graph import read_adjacency

            index = getattr(data, "index", None)
            n_rows = len(data if table is None else table)
            found["adjacency"] = read_adjacency(
                options["adjacency"], n_rows, None if callable(index) else index
            )
        return cls(**found)

    def for_fitting(self) -> Self:
        """These, with no gaps in the attributes that count for nothing."""
        filled = {name: with_idle_gaps_filled(column) for name, column in (self.attributes or {}).items()}
        return replace(self, attributes=filled or None)

    def with_shapes(
        self, features: "Features | None", *, on_earth: bool, located: Bools | None = None
    ) -> Self:
        """These, with the rows' lines and polygons: in degrees if `on_earth`, and else as they are."""
        if features is None or features.xy is not None:
            return self
        from geocluster.coordinates.world_map import shapes_on_world_map

        features = features if located is None else features.with_unplaced(~located)
        shapes = shapes_on_world_map(features) if on_earth else features.placed_only().shapes
        return replace(self, shapes=shapes)

    def covering(self, members: Ints) -> Ints:
        """Those of the `members` whose polygons cover others of them, and so would touch them all."""
        if self.shapes is None or self.adjacency is not None:
            return members[:0]
        from geocluster.geometry.adjacency.parents import covering_rows

        return members[covering_rows(self.shapes[members])]

    def incomplete(self, n_rows: int) -> Bools:
        """Which rows lack an attribute or a time, and so can't be clustered."""
        missing = np.zeros(n_rows, dtype=bool) if self.attributes is None else missing_rows(self.attributes)
        return missing if self.times is None else missing | self.times.missing

    def check(self, n_rows: int) -> None:
        """Refuse rows that can't be fitted."""
        if self.times is not None and len(self.times.values) != n_rows:
            raise InputError(f"{option('time')} has {len(self.times.values):,} values, for {n_rows:,} rows.")
        if (missing := self.incomplete(n_rows)).any():
            raise InputError(
                f"An attribute or a time is missing in {ROWS}. "
                "Drop such rows, or use geocluster.cluster(), which keeps them with no cluster.",
                rows=np.flatnonzero(missing),
            )
        if self.amounts is not None and (faulty := ~((self.amounts >= 0) & (self.amounts < np.inf))).any():
            name = self.amount_names[at := faulty.any(axis=1).argmax()]
            raise InputError(
                f"In {option('capacities')}: {name!r} is empty, negative or infinite in {ROWS}.",
                rows=np.flatnonzero(faulty[at]),
            )

    def take(self, members: Ints | slice) -> Self:
        """The parts of some of the rows."""
        if isinstance(members, slice):
            return self
        parts = {part.name: getattr(self, part.name) for part in fields(self)}
        taken = {name: parts[name][members] for name in ("places", "shapes") if parts[name] is not None}
        return replace(
            self,
            attributes=self.attributes
            and {name: values[members] for name, values in self.attributes.items()},
            times=self.times
            and self.times._replace(values=self.times.values[members], missing=self.times.missing[members]),
            amounts=None if self.amounts is None else self.amounts[:, members],
            adjacency=None if self.adjacency is None else self.adjacency[members][:, members],
            **taken,
        )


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
    from geocluster.coordinates.tables.values import holds_categories

    return table.is_category(name) or holds_categories(table.column(name))


def _numbers(table: "Columns", wanted: str, decimal_mark: str | None, nodata: Any) -> Floats:
    from geocluster.coordinates.tables.columns import find_column
    from geocluster.coordinates.tables.values import read_values

    name = find_column(table.names, wanted)
    return np.array(read_values(table.column(name), name, decimal_mark, nodata))
