"""A table of costs with a line for each row and a column for each site, from memory or from a file."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from geocluster.arrays import Floats, Ints
from geocluster.coordinates.inputs import is_arrow_table, is_frame, is_path
from geocluster.coordinates.tables.columns import list_names
from geocluster.coordinates.tables.text import Unreadable, parse_numbers
from geocluster.costs.ids import LayerIds, fit_better_swapped, id_text
from geocluster.costs.pairs import sparse_table
from geocluster.errors import InputError, concerning, option
from geocluster.layers.contents import Request
from geocluster.layers.layer import Layer
from geocluster.layers.loading import load
from geocluster.notices import notice

Ids = Iterable[Any] | Layer | None


class _Named(NamedTuple):
    """A table's costs, and the names of its lines and columns if it has any."""

    costs: Any
    row_names: list[str] | None = None
    site_names: list[str] | None = None


def is_array_file(path: Any) -> bool:
    """Whether `path` is one of NumPy's arrays or SciPy's sparse matrices."""
    return Path(path).suffix.lower() in (".npy", ".npz")


def read_matrix(source: Any, encoding: str | None) -> Any:
    """A square matrix, as something with a `shape` for an estimator to check. An array isn't copied.

    A table with one column too many starts with the rows' names. They let the order be checked.
    """
    if is_frame(source) or sparse.issparse(source):
        return source
    if not is_path(source) or is_array_file(source):
        return _read_array(source)
    contents, _ = load(source, Request(encoding=encoding), None, None, True)
    names, index = contents.names, None
    if len(names) == len(contents) + 1:
        index = [id_text(name) for name in contents.column(names.pop(0)).to_pylist()]
    if len(names) != len(contents):
        return np.broadcast_to(np.nan, (len(contents), len(names)))  # Its shape gets it refused.
    columns = {name: parse_numbers(contents.column(name), name, contents.decimal_mark) for name in names}
    return pd.DataFrame(columns, index=index)


def read_cost_table(
    source: Any,
    shape: tuple[int, int],
    *,
    row_ids: Ids = None,
    site_ids: Ids = None,
    encoding: str | None = None,
) -> Floats | sparse.csr_array:
    """The costs in `shape`, rows × sites: dense with infinity for no route, or sparse if `source` is.

    Where the table names its lines or columns, they are matched to the ids. In place of ids, a layer offers
    whichever of its columns holds exactly those names. Anything else is taken in order.
    """
    rows, sites = (
        ids if ids is None or isinstance(ids, Layer) else LayerIds(ids, noun)
        for ids, noun in ((row_ids, "row"), (site_ids, "site"))
    )
    with concerning("matrix"):
        if is_frame(source) or is_arrow_table(source) or (is_path(source) and not is_array_file(source)):
            costs, row_names, site_names = _read_named(source, shape, sites, encoding)
        else:
            costs, row_names, site_names = _Named(source if sparse.issparse(source) else _read_array(source))
        row_key, site_key = _ids_for(row_names, rows, "row"), _ids_for(site_names, sites, "site")
        fits = (row_key or costs.shape[:1] == shape[:1]) and (site_key or costs.shape[1:] == shape[1:])
        if (not fits and costs.shape == shape[::-1]) or _is_transposed(row_names, site_names, rows, sites):
            raise InputError(
                "The table has a line for each site and a column for each row. Transpose it, so that each "
                "site has a column."
            )
        if not fits or costs.ndim != 2:
            raise InputError(
                f"The table needs a line for each of the {shape[0]:,} rows and a column for each of the "
                f"{shape[1]:,} sites, but its shape is {costs.shape}. If it has a line for each pair, set "
                f"{option('matrix_columns')}."
            )
        if sparse.issparse(costs):
            return _checked_sparse(costs)
        costs = _checked_dense(costs)
        for axis, (ids, names) in enumerate(((row_key, row_names), (site_key, site_names))):
            if ids and names:
                costs = _in_order(costs, axis, ids, names)
            elif names and not _is_counting(names):
                notice(
                    f"The table's {('lines', 'columns')[axis]} are taken in the order of the "
                    f"{('rows', 'sites')[axis]}. To match them by name, set {option('id')}."
                )
        return costs


def _read_array(source: Any) -> Any:
    try:
        if not is_path(source):
            return np.atleast_2d(source)
        path = Path(source).expanduser()
        return np.atleast_2d(np.load(path)) if path.suffix.lower() == ".npy" else _read_npz(path)
    except (OSError, EOFError, ValueError, BadZipFile) as error:
        raise InputError(f"Can't read the matrix: {str(error).split('. ')[0]}") from error


def _read_npz(path: Path) -> Any:
    """A sparse matrix, or the only array that NumPy saved."""
    with path.open("rb") as file:
        arrays = np.load(file)
        if len(getattr(arrays, "files", ())) == 1:
            return np.atleast_2d(arrays[arrays.files[0]])
    return sparse.load_npz(path)


def _read_named(source: Any, shape: tuple[int, int], sites: LayerIds | Layer | None, encoding: Any) -> _Named:
    """Part a table's costs from its header, and from its index or first column of names."""
    contents, frame = load(source, Request(encoding=encoding), None, None, True)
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
        unreadable: list[Unreadable] = []
        costs[:, at] = parse_numbers(column, name, contents.decimal_mark, unreadable)
        if unreadable:
            error = unreadable[0].error()
            hint = f"If the table has a line for each pair, set {option('matrix_columns')}."
            raise InputError(f"{error.args[0]} {hint}", rows=error.rows)
    return _Named(costs, row_names, header)


def _is_header(
    cells: list[str], n_lines: int, shape: tuple[int, int], sites: LayerIds | Layer | None
) -> bool:
    """Whether a first line of numbers names the sites."""
    if (n_lines, len(cells)) == shape:
        return False
    if len(cells) > shape[1] and not cells[0]:
        return True
    if _is_counting(cells):
        return n_lines == shape[0] + 1
    if isinstance(sites, LayerIds):
        return bool(np.isin(range(len(sites)), sites.find(cells)).all())
    return _ids_for(cells[-shape[1] :], sites, "site") is not None


def _starts_with_names(
    columns: list[pa.Array], header: list[str] | None, shape: tuple[int, int], sites: LayerIds | Layer | None
) -> bool:
    """Whether the first column names the lines, and so holds no costs."""
    if len(columns) == 1:
        return False
    if (
        header
        and isinstance(sites, LayerIds)
        and (is_site := sites.find(header) >= 0).any()
        and not _is_counting(header, 0)
    ):
        return not is_site[0]
    unreadable: list[Unreadable] = []
    parse_numbers(columns[0], "", ".", unreadable)
    is_text = bool(unreadable) and 2 * unreadable[0].flags.sum() > len(columns[0])
    is_transposed = (len(columns[0]), len(columns) - 1) == shape[::-1] and len(columns[0]) != shape[0]
    return is_text or is_transposed or len(columns) == shape[1] + 1


def _is_counting(names: list[str], *starts: int) -> bool:
    """Whether the names only count, as pandas does from 0 and R does from 1."""
    return any(names == [str(start + at) for at in range(len(names))] for start in starts or (0, 1))


def _ids_for(names: list[str] | None, ids: LayerIds | Layer | None, noun: str) -> LayerIds | None:
    """The ids to match `names` to, or None if the table is to be taken in order."""
    if not names or ids is None:
        return None
    if isinstance(ids, LayerIds):
        return None if _is_counting(names) and (ids.find(names) < 0).any() else ids
    if len(names) != len(ids) or _is_counting(names):
        return None
    matching: dict[bytes, tuple[str, LayerIds]] = {}
    for column in ids.column_names:
        try:
            offered = LayerIds(ids.values(column), noun)
            positions = offered.find(names)
        except InputError:
            continue
        if np.array_equal(np.sort(positions), np.arange(len(names))):
            matching.setdefault(positions.tobytes(), (column, offered))
    if len(matching) > 1:
        listed = list_names([column for column, _ in matching.values()])
        raise InputError(f"The table's names fit the {noun}s' columns {listed}. Choose with {option('id')}.")
    return next((offered for _, offered in matching.values()), None)


def _is_transposed(
    row_names: list[str] | None,
    site_names: list[str] | None,
    rows: LayerIds | Layer | None,
    sites: LayerIds | Layer | None,
) -> bool:
    """Whether the names show that the lines are sites and the columns are rows."""
    if not row_names or not site_names:
        return False
    if isinstance(rows, Layer) and isinstance(sites, Layer):
        rows, sites = _ids_for(site_names, rows, "row"), _ids_for(row_names, sites, "site")
    if isinstance(rows, LayerIds) and isinstance(sites, LayerIds):
        return fit_better_swapped(rows, sites, row_names, site_names)
    return False


def _in_order(costs: Floats, axis: int, ids: LayerIds, names: list[str]) -> Floats:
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


def _checked_dense(costs: np.ndarray) -> Floats:
    try:
        if costs.dtype.kind not in "fiuOU":
            raise TypeError(f"it holds {costs.dtype}")
        table = np.ma.filled(costs.astype(np.float64, copy=False), np.inf)
    except (TypeError, ValueError) as error:
        raise InputError(f"The costs must be a table of numbers ({error}).") from None
    table = np.ascontiguousarray(table)
    if not table.min() >= 0:
        table = np.where(np.isnan(table), np.inf, table)
        rows, sites = np.nonzero(table < 0)
        _refuse_negative(rows, sites, table[rows, sites])
    return table


def _checked_sparse(costs: Any) -> sparse.csr_array:
    entries = costs.tocoo()
    order = np.lexsort((entries.col, entries.row))
    rows, sites, values = entries.row[order], entries.col[order], entries.data[order].astype(np.float64)
    _refuse_negative(rows[values < 0], sites[values < 0], values[values < 0])
    is_repeat = (np.diff(rows, prepend=-1) == 0) & (np.diff(sites, prepend=-1) == 0)
    if (differs := is_repeat & (values != np.roll(values, 1))).any():
        raise InputError(f"{_cell(rows[differs][0], sites[differs][0])} is given twice, and differently.")
    return sparse_table(rows[~is_repeat], sites[~is_repeat], values[~is_repeat], costs.shape)


def _refuse_negative(rows: Ints, sites: Ints, values: Floats) -> None:
    if len(values):
        raise InputError(
            f"{_cell(rows[0], sites[0])} is negative: {values[0]:g}. Where there is no route, leave it empty."
        )


def _cell(row: int, site: int) -> str:
    return f"The cost in line {row}, column {site} of the table (counting from 0)"
