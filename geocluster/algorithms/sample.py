"""What a method is given: the rows as weighted points of a space."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from geocluster.algorithms.profiles import Scores
from geocluster.algorithms.rows import Rows
from geocluster.arrays import Floats, Ints
from geocluster.errors import InputError, concerning, option
from geocluster.geometry.metrics import read_points
from geocluster.geometry.space import Space
from geocluster.geometry.weights import in_unit, read_weights, weight_unit
from geocluster.methods.base import Method

if TYPE_CHECKING:
    from scipy.sparse import csr_array

    from geocluster.geometry.distance.matrix_space import MatrixSpace


@dataclass(frozen=True, eq=False)
class Sample:
    """The arrays of one fit. A method may reorder `points` in place, and changes nothing else."""

    space: Space
    points: Floats
    weights: Floats  # These are the user's, divided by `weight_unit`. Some may be zero.
    weight_unit: float
    is_weighted: bool
    rows: Rows
    fixed: Floats  # These centres never move. There may be none.
    start: Floats | None  # These centres were given as `init`.
    candidates: Floats | None  # Centres are chosen from these points, if not from the rows' own.
    scores: Scores | None  # With attributes, `space` is theirs and the places' together.
    neighbours: "tuple[Ints, csr_array] | None" = None  # Each row's place, and which places are near by road.
    whose: str = ""  # A notice about these rows begins so.
    tick: Callable[[], object] = lambda: None  # A method calls this now and then, to show progress.

    @classmethod
    def read(cls, method: Method, data: Any, weights: Any = None, rows: Rows | None = None) -> "Sample":
        """Check the user's coordinates or table, and their weights, as `method` takes them."""
        if method.table in ("costs", "similarities", "neighbours"):
            from geocluster.algorithms.spectral.similarity import (
                read_similarities,  # These load much of SciPy.
            )
            from geocluster.geometry.distance.matrix_space import MatrixSpace, read_costs, read_neighbours

            readers = {"costs": read_costs, "similarities": read_similarities, "neighbours": read_neighbours}
            space = MatrixSpace(readers[method.table](data))
            return cls.of(method, space, space.all_points(), weights, data, rows)
        found = read_points(
            data, method.metric, method.order, method.ellipsoid, any_rows=method.matrix_of is not None
        )
        return cls.of(method, *found, weights, data, rows)

    @classmethod
    def of(
        cls,
        method: Method,
        space: Space,
        points: Floats,
        weights: Any = None,
        data: Any = None,
        rows: Rows | None = None,
    ) -> "Sample":
        """Add to `points`, which were read from `data`, their weights and the centres in `method`."""

        def given_centers(keyword: str) -> Floats | None:
            centers = getattr(method, keyword)
            if centers is None or isinstance(centers, str):
                return None
            if keyword == "candidates" and np.shape(centers)[:1] == (0,):  # They are all fixed.
                return np.empty((len(points), 0))
            with concerning(keyword):
                return space.read(centers, method.order, learn=True)

        if method.table == "costs" and method.candidates is not None:
            raise InputError(f"With a precomputed table, its columns are the {option('candidates')}.")
        fixed, start, candidates = map(given_centers, ("fixed_centers", "init", "candidates"))
        checked, rows, scores = read_weights(weights, points.shape[1], data), rows or Rows(), None
        rows.check(points.shape[1])
        if (
            rows.footprints.places is None
            and method.uses_adjacency()
            and (space.geographic or space.n_axes == 2)
        ):
            footprints = rows.footprints._replace(places=space.coordinates(points), on_earth=space.geographic)
            rows = replace(rows, footprints=footprints)
        if rows.attributes is not None:
            if start is not None:
                raise InputError(
                    f"Centres given as {option('init')} can't be combined with {option('attributes')}."
                )
            k = method.k if isinstance(method.k, int) else 1
            scores = Scores.fit(method, space, points, checked, rows.attributes, k)
            space, points = scores.space, scores.space.join(points, scores.values)
        unit, fixed = weight_unit(checked), np.empty((len(points), 0)) if fixed is None else fixed
        return cls(
            space,
            points,
            in_unit(checked, unit),
            unit,
            weights is not None,
            rows,
            fixed,
            start,
            candidates,
            scores,
        )

    @classmethod
    def without_rows(cls, method: Method, space: Space) -> "Sample":
        """The centres in `method`, for a fit whose rows stay in their partitions. One point stands in."""
        return cls.of(method, space, space.from_axes(np.ones((space.n_axes, 1))))

    @property
    def table(self) -> Any:
        """The table that a method was given in place of coordinates."""
        return cast("MatrixSpace", self.space).matrix

    @property
    def weightless(self) -> Floats:
        """The points that have no weight. They get a label, but shape no cluster."""
        return self.points.compress(self.weights == 0, axis=1)
