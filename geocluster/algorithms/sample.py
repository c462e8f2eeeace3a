"""What a method is given: the rows as weighted points of a space."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from geocluster.algorithms.extras import Extras
from geocluster.algorithms.profiles import Scores
from geocluster.arrays import Floats, Ints
from geocluster.errors import InputError, concerning, option
from geocluster.geometry.metrics import read_points
from geocluster.geometry.plane import Plane
from geocluster.geometry.space import Space
from geocluster.geometry.weights import in_unit, read_weights, weight_unit
from geocluster.methods import Method

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True, eq=False)
class Sample:
    """The arrays of one fit. A method may reorder `points` in place, and changes nothing else."""

    space: Space
    points: Floats
    weights: Floats  # The user's, divided by `weight_unit`. Some may be zero.
    weight_unit: float
    is_weighted: bool
    fixed: Floats  # The centres that never move. There may be none.
    start: Floats | None  # The centres given as `init`.
    similarities: "csr_array | None" = None  # If these are given, a point is a row's number.
    places: Floats | None = None  # Each row's (lon, lat), or its x and y if the rows aren't on the Earth.
    on_earth: bool = False  # This says which of the two `places` are.
    shapes: np.ndarray | None = None  # Each row's polygon, in the same coordinates, if the rows are polygons.
    adjacency: "csr_array | None" = None  # Which rows touch, if the user said.
    amounts: Floats | None = None  # What each row takes of the `capacities`, with a row for each of those.
    times: Ints | None = None  # When each row happened, in microseconds.
    time_steps: float | None = None  # If the times were plain numbers, `times` are those multiplied by this.
    candidates: Floats | None = None  # The points that centres are chosen from, if not the rows' own.
    costs: Any = None  # They go from each row to each fixed centre and then to each candidate.
    neighbours: "tuple[Ints, csr_array] | None" = None  # Each row's place, and which places are near by road.
    tick: Callable[[], object] = lambda: None  # A method calls this now and then, to show progress.
    scores: Scores | None = None  # With attributes, `space` is theirs and the places' together.

    @classmethod
    def read(cls, method: Method, rows: Any, weights: Any = None, extras: Extras | None = None) -> "Sample":
        """Check the user's rows and weights, as `method` takes them."""
        if method.metric != "precomputed" or method.matrix_of in ("distances", None):
            any_rows = method.matrix_of is not None
            space, points = read_points(
                rows, method.metric, method.order, method.ellipsoid, any_rows=any_rows
            )
            return cls.of(method, space, points, weights, rows, extras)
        if method.matrix_of == "costs":
            return cls._of_costs(method, rows, weights, extras)
        from geocluster.algorithms.spectral.similarity import read_similarities

        similarities = read_similarities(rows)
        numbers = np.arange(similarities.shape[0], dtype=np.float64)[None]
        return replace(cls.of(method, Plane(1), numbers, weights, rows), similarities=similarities)

    @classmethod
    def of(
        cls,
        method: Method,
        space: Space,
        points: Floats,
        weights: Any = None,
        rows: Any = None,
        extras: Extras | None = None,
    ) -> "Sample":
        """Add to `points` the weights and `extras` of their `rows`, and the centres in `method`."""
        options = method.options()

        def given_centers(keyword: str) -> Floats | None:
            centers = options.get(keyword)
            if centers is None or isinstance(centers, str):
                return None
            if keyword == "candidates" and np.shape(centers)[:1] == (0,):  # They are all fixed.
                return np.empty((len(points), 0))
            with concerning(keyword):
                return space.read(centers, method.order, learn=True)

        fixed, start, candidates = map(given_centers, ("fixed_centers", "init", "candidates"))
        checked, extras = read_weights(weights, points.shape[1], rows), extras or Extras()
        extras.check(points.shape[1])
        unit, scores, places, on_earth = weight_unit(checked), None, extras.places, extras.on_earth
        if places is None and method.uses_adjacency() and (space.geographic or space.n_axes == 2):
            places, on_earth = space.coordinates(points), space.geographic
        if extras.attributes is not None:
            if start is not None:
                raise InputError(
                    f"Centres given as {option('init')} can't be combined with {option('attributes')}."
                )
            k = options["n_clusters"]
            scores = Scores.fit(
                method, space, points, checked, extras.attributes, k if isinstance(k, int) else 1
            )
            space, points = scores.space, scores.space.join(points, scores.values)
        return cls(
            space,
            points,
            in_unit(checked, unit),
            unit,
            is_weighted=weights is not None,
            fixed=np.empty((len(points), 0)) if fixed is None else fixed,
            start=start,
            places=places if method.uses_adjacency() else None,
            on_earth=on_earth,
            shapes=extras.shapes,
            adjacency=extras.adjacency,
            amounts=extras.amounts,
            times=None if extras.times is None else extras.times.values,
            time_steps=extras.times and extras.times.steps_per_unit,
            candidates=candidates,
            scores=scores,
        )

    @classmethod
    def _of_costs(cls, method: Method, table: Any, weights: Any, extras: Extras | None) -> "Sample":
        """A point is a row's number and a site is a column's, as is each of the fixed centres."""
        from geocluster.geometry.distance.row_spaces import read_column_numbers, read_costs

        costs, options = read_costs(table), method.options()
        if options["candidates"] is not None:
            raise InputError(f"With a precomputed table, its columns are the {option('candidates')}.")
        with concerning("fixed_centers"):
            fixed = read_column_numbers(options["fixed_centers"], costs.shape[1])
        columns = np.append(fixed, np.setdiff1d(np.arange(costs.shape[1]), fixed))
        points, sites = (each.astype(np.float64)[None] for each in (np.arange(costs.shape[0]), columns))
        sample = cls.of(method.with_options(fixed_centers=None), Plane(1), points, weights, table, extras)
        costs = costs if (np.diff(columns) > 0).all() else costs[:, columns]
        return replace(sample, fixed=sites[:, : len(fixed)], candidates=sites[:, len(fixed) :], costs=costs)

    @classmethod
    def without_rows(cls, method: Method, space: Space) -> "Sample":
        """The centres in `method`, for a fit whose rows stay in their partitions. One point stands in."""
        return cls.of(method, space, space.from_axes(np.ones((space.n_axes, 1))))

    @property
    def weightless(self) -> Floats:
        """The points that have no weight. They get a label, but shape no cluster."""
        return self.points.compress(self.weights == 0, axis=1)
