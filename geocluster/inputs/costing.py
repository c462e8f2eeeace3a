"""The costs that a fit is given in place of straight distances: from a table, or along a network."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from geocluster.arrays import Floats, Ints
from geocluster.coordinates.inputs import is_bare, is_path
from geocluster.costs.long_table import read_long_table
from geocluster.costs.tables import is_array_file, read_cost_table, read_matrix
from geocluster.errors import InputError, concerning, name_rows, option
from geocluster.geometry.metrics import earth_space
from geocluster.geometry.units import is_duration, read_duration, to_metres
from geocluster.inputs.layer_rows import LayerRows
from geocluster.inputs.sites import Sites
from geocluster.keywords import Costing
from geocluster.methods.base import Method
from geocluster.notices import notice
from geocluster.roads.network import Network, open_network
from geocluster.roads.reading.extract import is_extract, require_extract
from geocluster.sphere.curves import geod_inverse

_REACHES = ("radius", "max_radius", "eps")
_NETWORK_OPTIONS = ("travel", "oneway", "speed", "snap", "network_crs")
_MICROSECONDS_PER_MINUTE = 60e6
_ROWS_COMPARED = 100
# Metres by road are this many times the straight metres. Feet, kilometres and seconds fall outside.
_DETOURS = (0.95, 2.5)


@dataclass(frozen=True, eq=False)
class Costs:
    """`matrix` has a row for each row of the input, and a column for each row of the sites' layers."""

    matrix: Any = None
    network: Network | None = None
    unit: str = ""  # The unit is "m" or "min", or empty if it isn't known.
    extract: Any = None  # The network was read from this OpenStreetMap file, which also names districts.

    @classmethod
    def read(cls, rows: LayerRows, sites: Sites, method: Method, costing: Costing) -> Self:
        """Open the table or the network."""
        if costing.get("network") is None:
            costs = cls(_read_table(rows, sites, method, costing))
            has_unit = any(isinstance(method.options().get(keyword), str) for keyword in _REACHES)
            return (
                replace(costs, unit="m")
                if has_unit and costs._look_like_metres(rows, sites, method)
                else costs
            )
        if rows.places is None or (sites.lists and sites.places is None):
            raise InputError(
                f"{option('network')} needs the places of the rows and the sites, and some have none."
            )
        minutes = any(is_duration(method.options().get(keyword)) for keyword in _REACHES)
        roads: dict[str, Any] = {name: costing.get(name) for name in _NETWORK_OPTIONS}
        geod = earth_space("geodesic", method.ellipsoid).geod
        network = open_network(
            costing["network"], input_crs=rows.reading.get("crs"), minutes=minutes, geod=geod, **roads
        )
        extract = require_extract(costing["network"]) if is_extract(costing["network"]) else None
        return cls(network=network, unit=network.unit, extract=extract)

    def in_own_unit(self, method: Method) -> Method:
        """`method`, with its lengths and durations as plain numbers in the network's unit."""
        if method.chooses_eps:
            return method
        given = {
            keyword: value for keyword in _REACHES if (value := method.options().get(keyword)) is not None
        }
        return method.with_options(
            **{keyword: self._reach(value, keyword) for keyword, value in given.items()}
        )

    def to_sites(self, rows: LayerRows, members: Ints | slice, sites: Sites, method: Method) -> Any:
        """The costs from the `members` to each of the `sites`."""
        if self.network is None:
            columns = sites.table_columns
            is_whole = np.array_equal(columns, np.arange(self.matrix.shape[1]))
            return self.matrix[members] if is_whole else self.matrix[members][:, columns]
        places, numbers = _places(rows, members)
        assert sites.places is not None
        if (limit := method.radius) is not None:  # Coverage has no use for longer trips.
            return self.network.table_within(places, sites.places, limit, row_numbers=numbers)
        return self.network.table(places, sites.places, row_numbers=numbers)

    def between(self, rows: LayerRows, members: Ints | slice) -> Any:
        """The square table of the `members`. Along a network, it is infinite where there is no route."""
        if self.network is not None:
            places, numbers = _places(rows, members)
            return self.network.square_table(places, row_numbers=numbers)
        if isinstance(members, slice):
            return self.matrix
        table = self.matrix.tocsr() if hasattr(self.matrix, "tocsr") else np.asarray(self.matrix)
        return table[members][:, members]

    def neighbours(self, rows: LayerRows, members: Ints | slice, limit: float) -> Any:
        """The pairs of the `members`' places that are within `limit` along the network."""
        assert self.network is not None
        places, numbers = _places(rows, members)
        return self.network.neighbours(places, limit, row_numbers=numbers)

    def adjacency(self, rows: LayerRows, members: Ints | slice) -> sparse.csr_array:
        """Which of the `members` touch along the network."""
        assert self.network is not None
        return self.network.adjacency(_places(rows, members)[0])

    def without_scraps(self, rows: LayerRows, sites: Sites) -> Sites:
        """The sites, less any candidates that most rows can't reach, which would serve only their scraps."""
        candidates = sites.candidates
        if self.network is None or not candidates or not len(candidates.members):
            return sites
        places, members = _places(candidates.rows, candidates.members)
        is_cut_off = self.network.on_scraps(_places(rows, np.flatnonzero(rows.complete))[0], places)
        if is_cut_off.all() or not is_cut_off.any():
            return sites
        notice(f"Candidates that are cut off from most rows are set aside: {name_rows(members[is_cut_off])}.")
        return Sites(sites.fixed, replace(candidates, members=members[~is_cut_off]), sites.twins)

    def _reach(self, value: Any, keyword: str) -> Any:
        if self.unit == "min" and is_duration(value):
            return read_duration(value, keyword) / _MICROSECONDS_PER_MINUTE
        if self.unit == "min" and isinstance(value, str):
            raise InputError(f"Costs are minutes here, so {option(keyword)} is a duration, such as '10min'.")
        if not self.unit and isinstance(value, str):
            raise InputError(
                f"The table doesn't say its unit, so give {option(keyword)} as a plain number in that unit; "
                f"got {value!r}."
            )
        return to_metres(value, keyword) if self.unit else value

    def _look_like_metres(self, rows: LayerRows, sites: Sites, method: Method) -> bool:
        """Whether the table's costs exceed the straight metres by no more than roads usually do."""
        if rows.places is None or sites.places is None or not method.chooses_sites:
            return False
        members = np.flatnonzero(rows.complete)[:: 1 + len(rows) // _ROWS_COMPARED]
        known = sparse.coo_array(self.to_sites(rows, members, sites, method))
        starts, ends = rows.places[members[known.row]], sites.places[known.col]
        straight_m = geod_inverse(earth_space("geodesic", method.ellipsoid).geod, starts, ends)[2]
        detours = known.data[straight_m > 0] / straight_m[straight_m > 0]
        detours = detours[detours < np.inf]
        return bool(len(detours) and _DETOURS[0] <= np.median(detours) <= _DETOURS[1])


def split_matrix(data: Any, method: Method, encoding: str | None) -> tuple[Any, Any]:
    """Where the input itself is the table of costs, the rows that it describes, and that table."""
    is_table = not (is_bare(data) or (is_path(data) and is_array_file(data)))
    if is_table and method.chooses_sites:
        return data, data
    matrix = read_matrix(data, encoding)
    return data if is_table else numbered("row", matrix.shape[0]), matrix


def numbered(column: str, n_rows: int) -> pd.DataFrame:
    """A stand-in for the layer whose rows are the rows or the columns of a bare table of costs."""
    return pd.DataFrame({column: range(n_rows)})


def count_columns(matrix: Any) -> int | None:
    """How many columns a table of costs has, if it is an array."""
    is_array = is_array_file(matrix) if is_path(matrix) else matrix is not None and is_bare(matrix)
    return read_matrix(matrix, None).shape[1] if is_array else None


def _places(rows: LayerRows, members: Ints | slice) -> tuple[Floats, Ints]:
    assert rows.places is not None
    return rows.places[members], np.arange(len(rows))[members]


def _read_table(rows: LayerRows, sites: Sites, method: Method, costing: Costing) -> Any:
    source, encoding, columns = costing["matrix"], rows.reading.get("encoding"), costing.get("matrix_columns")
    if not method.chooses_sites and columns is None:
        if (matrix := read_matrix(source, encoding)).shape != (len(rows), len(rows)):
            raise InputError(
                f"The matrix must be square, with a row and a column for each of the {len(rows):,} rows, but "
                f"its shape is {matrix.shape}. To cluster a layer by a matrix, set {option('matrix')}; for a "
                "column for each candidate, use the method 'sites'."
            )
        return matrix
    layers = [each.layer for each in dict.fromkeys(each.rows for each in sites.lists)] or [rows.layer]
    # A fixed centre that is also a candidate shares that candidate's column.
    twins = np.flatnonzero([] if sites.twins is None else sites.twins >= 0)
    row_ids: Any = rows.layer
    site_ids: Any = layers[0] if len(layers) == 1 else None
    if names := id_columns(costing):
        with concerning("id"):
            row_ids = rows.layer.values(names[0])
            site_ids = np.concatenate([layer.values(names[-1]).astype(object) for layer in layers])
            site_ids = np.delete(site_ids, twins)
    if columns is None:
        shape = len(rows), sum(map(len, layers)) - len(twins)
        return read_cost_table(
            source, shape, row_ids=row_ids, site_ids=site_ids, encoding=encoding, nodata=method.nodata
        )
    if not names:
        raise InputError(f"{option('matrix_columns')} needs {option('id')}: the layers' column of ids.")
    table: Any = read_long_table(source, columns, row_ids, site_ids, encoding=encoding, nodata=method.nodata)
    if method.table in ("costs", "neighbours"):
        return table
    if hasattr(table, "tocoo"):
        entries, table = table.tocoo(), np.full(table.shape, np.inf)
        table[entries.coords] = entries.data
    # Routing tools leave out the trip from a place to itself.
    np.fill_diagonal(table, np.where(np.isinf(table.diagonal()), 0, table.diagonal()))
    return table


def id_columns(costing: Costing) -> list[str]:
    """The rows' column of ids and then, if it has another name, the sites'."""
    given = costing.get("id")
    names = [] if given is None else [given] if isinstance(given, str) else list(given)
    if len(names) > 2:
        raise InputError(f"{option('id')} names one column, or the rows' and then the sites'; got {given!r}.")
    return names
