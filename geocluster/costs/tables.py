"""A table of costs with a line for each row and a column for each site, from memory or from a file."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd
from scipy import sparse

from geocluster.arrays import Floats, Ints
from geocluster.columns.ids import LayerIds, id_text
from geocluster.columns.values import without_codes
from geocluster.coordinates.inputs import is_arrow_table, is_frame, is_path
from geocluster.coordinates.tables.text import parse_numbers
from geocluster.costs.names import Named, ids_for, in_order, is_counting, is_transposed, read_named
from geocluster.costs.pairs import sparse_table
from geocluster.errors import InputError, concerning, option
from geocluster.layers.contents import ReadRequest
from geocluster.layers.layer import Layer
from geocluster.layers.loading import load
from geocluster.notices import notice

Ids = Iterable[Any] | Layer | None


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
    contents, _ = load(source, ReadRequest(encoding=encoding), None, None, True)
    names, index = contents.names, None
    if len(names) == len(contents) + 1:
        cells = contents.column(names.pop(0)).to_pylist()
        index = [cell if isinstance(cell, str) else id_text(cell) for cell in cells]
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
    nodata: Any = None,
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
            costs, row_names, site_names = read_named(source, shape, sites, encoding)
        else:
            costs, row_names, site_names = Named(source if sparse.issparse(source) else _read_array(source))
        row_key, site_key = ids_for(row_names, rows, "row"), ids_for(site_names, sites, "site")
        fits = (row_key or costs.shape[:1] == shape[:1]) and (site_key or costs.shape[1:] == shape[1:])
        if (not fits and costs.shape == shape[::-1]) or is_transposed(row_names, site_names, rows, sites):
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
            return _checked_sparse(costs, nodata)
        costs = _checked_dense(costs, nodata)
        for axis, (ids, names) in enumerate(((row_key, row_names), (site_key, site_names))):
            if ids and names:
                costs = in_order(costs, axis, ids, names)
            elif names and not is_counting(names):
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


def _checked_dense(costs: np.ndarray, nodata: Any) -> Floats:
    try:
        if costs.dtype.kind not in "fiuOU":
            raise TypeError(f"it holds {costs.dtype}")
        table = np.ma.filled(costs.astype(np.float64, copy=False), np.inf)
    except (TypeError, ValueError) as error:
        raise InputError(f"The costs must be a table of numbers ({error}).") from None
    table = np.ascontiguousarray(without_codes(table, "The table of costs", nodata))
    if not table.min() >= 0:
        table = np.where(np.isnan(table), np.inf, table)
        rows, sites = np.nonzero(table < 0)
        _refuse_negative(rows, sites, table[rows, sites])
    return table


def _checked_sparse(costs: Any, nodata: Any) -> sparse.csr_array:
    entries = costs.tocoo()
    order = np.lexsort((entries.col, entries.row))
    rows, sites, values = entries.row[order], entries.col[order], entries.data[order].astype(np.float64)
    values = np.nan_to_num(without_codes(values, "The table of costs", nodata), nan=np.inf, posinf=np.inf)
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
