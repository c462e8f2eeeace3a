"""The names in a table's header and first column: find them, and put the costs in the order of the ids."""

import re
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from geocluster.arrays import Floats
from geocluster.columns.ids import LayerIds, fit_better_swapped, id_text
from geocluster.columns.values import read_figures
from geocluster.coordinates.tables.columns import list_names
from geocluster.coordinates.tables.text import Unreadable, parse_numbers
from geocluster.errors import InputError, option
from geocluster.layers.contents import ReadRequest
from geocluster.layers.layer import Layer
from geocluster.layers.loading import load

# A layer offers whichever of its columns holds a table's names.
KnownIds = LayerIds | Layer | None


class Named(NamedTuple):
    """A table's costs, and the names of its lines and columns if it has any."""

    costs: Any
    row_names: list[str] | None = None
    site_names: list[str] | None = None


def read_named(source: Any, shape: tuple[int, int], sites: KnownIds, encoding: Any) -> Named:
    """Part a table's costs from its header, and from its index or first column of names."""
    contents, frame = load(source, ReadRequest(encoding=encoding), None, None, True)
    labels = contents.names if frame is None else frame.names
    if not labels or not len(contents):
        raise InputError("The table has no rows.")
    columns = (
        [*map(contents.column, labels)] if frame is None else [*map(frame.column_at, range(len(labels)))]
    )
    header: list[str] | None = [id_text(label) for label in labels]
    if all(re.fullmatch(r"column_\d+", label) for label in labels):
        # The file's reader takes a header of numbers for data.
        header = [id_text(column[0].as_py()) for column in columns]
        if _is_header(header, len(contents), shape, sites):
            columns = [column[1:] for column in columns]
        else:
            header = None
    row_names = None
    if _starts_with_names(columns, header, shape, sites):
        row_names = [id_text(name) for name in columns.pop(0).to_pylist()]
        header = header and header[1:]
    elif frame is not None:
        row_names = [id_text(name) for name in source.index]
    costs = np.empty((len(columns[0]), len(columns)))
    for at, column in enumerate(columns):
        name = header[at] if header else f"column_{at + 1 + bool(row_names)}"
        try:
            costs[:, at] = read_figures(column, name, contents.decimal_mark)
        except InputError as error:
            hint = f"If the table has a line for each pair, set {option('matrix_columns')}."
            raise InputError(f"{error.args[0]} {hint}", rows=error.rows) from None
    return Named(costs, row_names, header)


def _is_header(cells: list[str], n_lines: int, shape: tuple[int, int], sites: KnownIds) -> bool:
    """Whether a first line of numbers names the sites."""
    if (n_lines, len(cells)) == shape:
        return False
    if len(cells) > shape[1] and not cells[0]:
        return True
    if is_counting(cells):
        return n_lines == shape[0] + 1
    if isinstance(sites, LayerIds):
        return bool(np.isin(range(len(sites)), sites.find(cells)).all())
    return ids_for(cells[-shape[1] :], sites, "site") is not None


def _starts_with_names(
    columns: list[pa.Array], header: list[str] | None, shape: tuple[int, int], sites: KnownIds
) -> bool:
    """Whether the first column names the lines, and so holds no costs."""
    if len(columns) == 1:
        return False
    if (
        header
        and isinstance(sites, LayerIds)
        and (is_site := sites.find(header) >= 0).any()
        and not is_counting(header, 0)
    ):
        return not is_site[0]
    unreadable: list[Unreadable] = []
    parse_numbers(columns[0], "", ".", unreadable)
    is_text = bool(unreadable) and 2 * unreadable[0].flags.sum() > len(columns[0])
    is_turned = (len(columns[0]), len(columns) - 1) == shape[::-1] and len(columns[0]) != shape[0]
    return is_text or is_turned or len(columns) == shape[1] + 1


def is_counting(names: list[str], *starts: int) -> bool:
    """Whether the names only count, as pandas does from 0 and R does from 1."""
    return any(names == [str(start + at) for at in range(len(names))] for start in starts or (0, 1))


def ids_for(names: list[str] | None, ids: KnownIds, noun: str) -> LayerIds | None:
    """The ids to match `names` to, or None if the table is to be taken in order."""
    if not names or ids is None:
        return None
    if isinstance(ids, LayerIds):
        is_unknown = ids.find(names) < 0
        is_mere_count = is_counting(names) and (is_unknown.any() if names[0] == "0" else is_unknown.all())
        return None if is_mere_count else ids
    if len(names) != len(ids) or is_counting(names):
        return None
    matching: dict[bytes, tuple[str, LayerIds]] = {}
    strays: list[str] = []
    for column in ids.column_names:
        try:
            offered = LayerIds(ids.values(column), noun)
            positions = offered.find(names)
        except InputError:
            continue
        if np.array_equal(np.sort(positions), np.arange(len(names))):
            matching.setdefault(positions.tobytes(), (column, offered))
        elif 2 * (positions >= 0).sum() >= len(names):
            strays = [column, *(names[at] for at in np.flatnonzero(positions < 0))]
    if strays and not matching:
        column, *unknown = strays
        fault = f"no {noun} is called {list_names(unknown)}" if unknown else "one of them is repeated"
        raise InputError(f"The table's names are those in the {noun}s' column {column!r}, but {fault}.")
    if len(matching) > 1:
        listed = list_names([column for column, _ in matching.values()])
        raise InputError(f"The table's names fit the {noun}s' columns {listed}. Choose with {option('id')}.")
    return next((offered for _, offered in matching.values()), None)


def is_transposed(
    row_names: list[str] | None,
    site_names: list[str] | None,
    rows: KnownIds,
    sites: KnownIds,
) -> bool:
    """Whether the names show that the lines are sites and the columns are rows."""
    if not row_names or not site_names:
        return False
    if isinstance(rows, Layer) and isinstance(sites, Layer):
        rows, sites = ids_for(site_names, rows, "row"), ids_for(row_names, sites, "site")
    if isinstance(rows, LayerIds) and isinstance(sites, LayerIds):
        return fit_better_swapped(rows, sites, row_names, site_names)
    return False


def in_order(costs: Floats, axis: int, ids: LayerIds, names: list[str]) -> Floats:
    """Put the lines (axis 0) or the columns in the order of `ids`. One that is missing has no route."""
    positions = ids.find(names)
    ids.report(names, positions)
    known = np.flatnonzero(positions >= 0)
    if (counts := np.bincount(positions[known])).max() > 1:
        raise InputError(
            f"The table names the {ids.noun} {ids.texts[counts.argmax()][:60]!r} more than once."
        )
    sources = np.full(len(ids), -1)
    sources[positions[known]] = known
    costs = costs.take(sources, axis=axis)
    costs.swapaxes(0, axis)[sources < 0] = np.inf
    return costs
