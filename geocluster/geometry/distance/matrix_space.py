"""The space of a table: of distances or similarities between rows, or of costs from rows to sites."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, issparse

from geocluster.arrays import Floats, Ints
from geocluster.errors import ROWS, InputError
from geocluster.geometry.distance.metric_space import MetricSpace, all_distances, first_fault
from geocluster.geometry.plane import Plane
from geocluster.memory import require_memory


class MatrixSpace(MetricSpace):
    """A point is a row's number, a centre is a column's, and `matrix` has what lies between them.

    A table of costs is infinite, or sparse, where there is no route. A table of similarities is sparse.
    """

    tabulated, continuous, symmetric = True, False, False
    all_pairs_rows = np.inf

    def __init__(self, matrix: Any) -> None:
        super().__init__(Plane(1))
        self.matrix = matrix

    def all_points(self) -> Floats:
        """A point for each row of the matrix."""
        return np.arange(self.matrix.shape[0], dtype=np.float64)[None]

    def read(self, rows: Any, order: str | None = None, *, learn: bool = False) -> Floats:
        return self.embed(read_column_numbers(rows, self.matrix.shape[1]).astype(np.float64))

    def distances(self, first: Floats, second: Floats) -> Floats:
        return self.matrix[first[0].astype(np.intp), second[0].astype(np.intp)].astype(np.float64)

    def table(self, first: Floats, second: Floats) -> Floats:
        rows, columns = first[0].astype(np.intp), second[0].astype(np.intp)
        if len(columns) > 1 and (np.diff(columns) == 1).all():  # Whole runs copy several times faster.
            return np.ascontiguousarray(self.matrix[rows, columns[0] : columns[-1] + 1], dtype=np.float64)
        return np.ascontiguousarray(self.matrix[rows[:, None], columns], dtype=np.float64)


def read_distances(data: Any) -> Floats:
    """Check a dense table of distances. An array of numbers is not copied."""
    if hasattr(data, "toarray"):
        raise InputError("Precomputed distances can't be sparse: a missing entry would count as zero.")
    if np.ma.is_masked(data):
        data = np.ma.filled(data.astype(np.float64), np.nan)
    try:
        table = np.asarray(data)
        if table.dtype.kind not in "fiu":
            require_memory(8 * table.size, "The matrix of distances", "Pass it as an array of float32.")
            table = table.astype(np.float64, casting="unsafe" if table.dtype.kind in "OUb" else "safe")
    except InputError:
        raise
    except (TypeError, ValueError) as error:
        raise InputError(f"Precomputed distances must be a table of numbers ({error}).") from None
    if table.ndim != 2 or table.size == 0:
        raise InputError(f"Precomputed distances must be a table, but their shape is {table.shape}.")
    if not all_distances(table):
        row = int(np.argmin((table.min(axis=1) >= 0) & (table.max(axis=1) < np.inf)))
        column = first_fault(table[row])[0]
        raise InputError(
            f"The distance from row {row} to row {column} (counting from 0) is {table[row, column]}. "
            "Each must be finite, and zero or more; give a large number where there is no route."
        )
    return table


def read_costs(data: Any) -> Any:
    """Check a table of rows × sites, in which NaN, infinity or a missing sparse entry means no route."""
    if issparse(data):
        return _refuse_negative(table := csr_array(data), table.tocoo().row[~(table.data >= 0)])
    try:
        table = np.ma.filled(np.ma.asarray(data, dtype=np.float64), np.inf)
    except (TypeError, ValueError) as error:
        raise InputError(f"Precomputed costs must be a table of numbers ({error}).") from None
    if table.ndim != 2 or table.size == 0:
        raise InputError(f"Precomputed costs must be a table, but their shape is {table.shape}.")
    if table.min() >= 0:
        return table
    return _refuse_negative(np.where(np.isnan(table), np.inf, table), np.nonzero(table < 0)[0])


def _refuse_negative(table: Any, faulty_rows: Ints) -> Any:
    if len(faulty_rows):
        raise InputError(f"A cost is negative or missing in {ROWS}.", rows=np.unique(faulty_rows))
    return table


def read_column_numbers(given: Any, n_columns: int) -> Ints:
    """Check the numbers of some of a table's columns. There may be none."""
    numbers = np.atleast_1d([] if given is None else given)
    if numbers.ndim > 1 or numbers.dtype == bool or not np.isin(numbers, np.arange(n_columns)).all():
        raise InputError(f"With a matrix, centres are its column or row numbers, from 0 to {n_columns - 1}.")
    return numbers.astype(np.intp)


def read_matrix_space(data: Any) -> MatrixSpace:
    """The space of a square matrix, which may be asymmetric."""
    return MatrixSpace(_checked_square(read_distances(data), data))


def read_neighbours(data: Any) -> Any:
    """Check a square table of distances, dense or sparse, in which a pair may be missing."""
    return _checked_square(read_costs(data), data)


def _checked_square(matrix: Any, data: Any) -> Any:
    if matrix.shape[0] != matrix.shape[1]:
        raise InputError(
            f"Precomputed distances must be square, a row and a column for each place; got {matrix.shape}."
        )
    if isinstance(data, pd.DataFrame):
        rows, columns = data.index.astype(str), data.columns.astype(str)
        if not rows.equals(columns) and set(rows) == set(columns):
            raise InputError(
                "The matrix lists its rows and its columns in different orders. Sort both alike."
            )
    if not (own := np.nan_to_num(matrix.diagonal(), posinf=0)).any():
        return matrix
    least, greatest = (
        (0, 0) if issparse(matrix) else (matrix.min(axis=1), np.nan_to_num(matrix.max(), posinf=0))
    )
    if len(faulty := np.flatnonzero(own > least + 1e-7 * greatest)):
        raise InputError(
            f"Another place is nearer than the place itself in {ROWS}. Pass distances, not "
            "similarities, and set the diagonal to zero.",
            rows=faulty,
        )
    return matrix
