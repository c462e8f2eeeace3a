"""The call that made a result, in a form that can be shared: it holds no data and no folder's name."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from os import fspath
from os.path import expanduser, isfile
from pathlib import PureWindowsPath
from typing import Any, Self

import numpy as np

from geocluster.coordinates.inputs import is_path
from geocluster.options import time_columns

_MOST_LISTED = 60
_PER_ROW = (
    "weight",
    "by",
    "time",
    "adjacency",
    "locked",
    "together",
    "value",
    "cases",
    "controls",
    "population",
)
_FILES = ("fixed_centers", "init", "candidates", "matrix", "network", "current", "like", "boundaries", "area")


@dataclass(frozen=True)
class Call:
    """The input's name, and each option that was given as a value that JSON has."""

    source: str
    options: dict[str, Any]

    @classmethod
    def of(cls, data: Any, options: Mapping[str, Any]) -> Self:
        """Describe the arguments of `cluster`."""
        given = {name: value for name, value in options.items() if value is not None}
        listed = (name for name in _PER_ROW if isinstance(given.get(name), list | tuple))
        per_row = [name for name in listed if not (name == "time" and time_columns(given[name]))]
        names_file = is_path(names := given.get("names", ())) and isfile(expanduser(names))  # noqa: PTH111, PTH113
        data_names = [*_FILES, *per_row, *["names"] * names_file]
        told = {name: (_name_of if name in data_names else _plain)(given[name]) for name in given}
        return cls(_name_of(data), told)

    def __str__(self) -> str:
        """The call as Python.

        >>> print(Call.of("clients/stores.gpkg", {"k": 8, "weight": np.ones(99), "by": None}))
        geo.cluster('stores.gpkg', k=8, weight='<ndarray of 99 rows>')
        """
        arguments = [repr(self.source), *(f"{name}={value!r}" for name, value in self.options.items())]
        return f"geo.cluster({', '.join(arguments)})"


def _name_of(data: Any) -> str:
    """A file's own name, or what kind of thing was given."""
    if is_path(data):
        return PureWindowsPath(fspath(data)).name  # It splits at both kinds of slash.
    if callable(data):
        return f"<function {getattr(data, '__name__', type(data).__name__)}>"
    shape: Any = (len(data),) if isinstance(data, list | tuple) else getattr(data, "shape", ())
    is_counted = shape and isinstance(shape[0], int)  # A lazy frame doesn't know its length.
    rows = f" of {shape[0]:,} row{'s' * (shape[0] != 1)}" if is_counted else ""
    return f"<{type(data).__name__}{rows}>"


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic) and value.dtype.kind in "biufU":
        value = value.item()
    if isinstance(value, str | int) or value is None or (isinstance(value, float) and np.isfinite(value)):
        return value
    if isinstance(value, Mapping) and len(value) <= _MOST_LISTED:
        return {str(key): _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple) and len(value) <= _MOST_LISTED:
        return [_plain(each) for each in value]
    is_quantity = isinstance(value, float | timedelta | np.timedelta64)
    return str(value) if is_quantity else getattr(value, "srs", None) or _name_of(value)
