"""A precomputed matrix, from memory or from a file."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from geocluster.clustering.grouping import spelling
from geocluster.coordinates.inputs import is_frame, is_path
from geocluster.coordinates.tables.text import parse_numbers
from geocluster.errors import InputError
from geocluster.layers.contents import Request
from geocluster.layers.reading import read_file


def is_array_file(path: Any) -> bool:
    """Whether `path` is one of NumPy's arrays or SciPy's sparse matrices."""
    return Path(path).suffix.lower() in (".npy", ".npz")


def read_matrix(source: Any, encoding: str | None) -> Any:
    """Something with a `shape`, for an estimator to check. An array isn't copied."""
    from scipy import sparse

    if is_frame(source) or sparse.issparse(source):
        return source
    if is_path(source) and not is_array_file(source):
        return _read_table(os.fspath(source), encoding)
    try:
        if not is_path(source):
            return np.atleast_2d(source)
        path = Path(source).expanduser()
        return np.atleast_2d(np.load(path)) if path.suffix.lower() == ".npy" else sparse.load_npz(path)
    except (OSError, EOFError, ValueError) as error:
        raise InputError(f"Can't read the matrix: {str(error).split('. ')[0]}") from error


def _read_table(path: str, encoding: str | None) -> Any:
    """A table with one column too many starts with the rows' names. They let the order be checked."""
    import pandas as pd

    contents = read_file(path, Request(encoding=encoding))
    names, index = contents.names, None
    if len(names) == len(contents) + 1:
        index = [spelling(name) for name in contents.column(names.pop(0)).to_pylist()]
    if len(names) != len(contents):
        return np.broadcast_to(np.nan, (len(contents), len(names)))  # Refused by its shape.
    columns = {name: parse_numbers(contents.column(name), name, contents.decimal_mark) for name in names}
    return pd.DataFrame(columns, index=index)
