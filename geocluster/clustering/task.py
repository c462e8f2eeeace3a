"""A clustering job with its inputs read and checked, before any fitting."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from geocluster.clustering.grouping import Grouping, read_grouping
from geocluster.clustering.opening import leave_out, notice_unlocated, open_rows, open_sites, with_weights
from geocluster.clustering.rows import Rows
from geocluster.coordinates.inputs import is_path
from geocluster.errors import InputError, option
from geocluster.geometry.weights import aligned
from geocluster.keywords import FitOptions, Reading, take
from geocluster.layers.arrow_tables import rereadable
from geocluster.methods import Method, choose_method


@dataclass(frozen=True)
class Request:
    """What the user asked for. It is checked as far as it can be without reading the input."""

    method: Method
    reading: Reading
    weight: Any
    by: Any
    matrix: Any
    column: str

    @classmethod
    def check(
        cls, k: Any, *, method: str = "kmeans", by: Any = None, column: str = "cluster", **options: Any
    ) -> "Request":
        """Sort the keywords of `cluster`, and refuse those that the method has no use for."""
        options = {keyword: rereadable(value) for keyword, value in options.items()}
        reading, weight, matrix = (
            take(options, Reading),
            options.pop("weight", None),
            options.pop("matrix", None),
        )
        if matrix is not None and str(options.setdefault("metric", "precomputed")) != "precomputed":
            raise InputError(f"{option('matrix')} takes the place of {option('metric')}. Give one of them.")
        chosen = choose_method(method, k, options, ["method", "by", "column", *FitOptions.__annotations__])
        if by is not None and _are_centers(options.get("init")):
            raise InputError(f"Centres given as {option('init')} can't be combined with {option('by')}.")
        return cls(chosen, reading, weight, by, matrix, column)


@dataclass(frozen=True, eq=False)
class Task:
    """What to cluster, and how. Any centres in `method` are arrays, and `sites` are its fixed ones."""

    rows: Rows
    method: Method
    grouping: Grouping | None
    sites: Rows | None
    column: str


def read_rows(data: Any, request: Request) -> Rows:
    """Read the whole input, with its weights."""
    data = rereadable(data)
    rows = open_rows(data, request.reading, request.method, request.matrix)
    others = [name for name in (request.weight, request.by) if name is not None and np.ndim(name) == 0]
    rows = leave_out(rows, data, others)
    notice_unlocated(rows)
    return with_weights(rows, aligned(request.weight, data, "weights"))


def prepare(data: Any, request: Request, read: Callable[[Any, Request], Rows] = read_rows) -> Task:
    """Read the input, its groups and the centres that the options name."""
    rows, options = read(data, request), request.method.options()
    grouping = None if request.by is None else read_grouping(rows, aligned(request.by, data, "groups"))
    order = (request.reading.get("order") or "lonlat") if rows.compares_places else None
    # With a matrix, centres are row numbers, and go to the method as they are.
    opened = {
        keyword: open_sites(rows, given, keyword)
        for keyword in ("fixed_centers", "init")
        if _are_centers(given := options.get(keyword), keyword) and (rows.costs is None or is_path(given))
    }
    arrays = {keyword: sites.compared(order=order) for keyword, sites in opened.items()}
    method = request.method.with_options(order=order, **arrays)
    return Task(rows, method, grouping, opened.get("fixed_centers"), request.column)


def _are_centers(given: Any, keyword: str = "init") -> bool:
    """Whether an option's value is centres. For `init`, a word with no extension is a way to seed."""
    return given is not None and not (keyword == "init" and isinstance(given, str) and "." not in given)
