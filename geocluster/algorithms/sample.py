"""What a method is given: the rows as weighted points of a space."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from geocluster.arrays import Floats, Ints
from geocluster.errors import concerning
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
    candidates: Floats | None = None  # The points that centres are chosen from, if not the rows' own.
    costs: Any = (
        None  # From each row to each fixed centre and then each candidate, if not the space's distances.
    )
    tick: Callable[[], object] = lambda: None  # A method calls this now and then, to show progress.

    @classmethod
    def read(cls, method: Method, rows: Any, weights: Any = None) -> "Sample":
        """Check the user's rows and weights, as `method` takes them."""
        if method.metric == "precomputed" and method.matrix_of == "similarities":
            from geocluster.algorithms.spectral.similarity import read_similarities

            similarities = read_similarities(rows)
            numbers = np.arange(similarities.shape[0], dtype=np.float64)[None]
            return replace(cls.of(method, Plane(1), numbers, weights, rows), similarities=similarities)
        any_rows = method.matrix_of == "distances"
        space, points = read_points(rows, method.metric, method.order, method.ellipsoid, any_rows=any_rows)
        return cls.of(method, space, points, weights, rows)

    @classmethod
    def of(
        cls, method: Method, space: Space, points: Floats, weights: Any = None, rows: Any = None
    ) -> "Sample":
        """Add to `points` the weights of the `rows` that they came from, and the centres in `method`."""

        def given_centers(keyword: str) -> Floats | None:
            centers = method.options().get(keyword)
            if centers is None or isinstance(centers, str):
                return None
            with concerning(keyword):
                return space.read(centers, method.order, learn=True)

        fixed, start = given_centers("fixed_centers"), given_centers("init")
        checked = read_weights(weights, points.shape[1], rows)
        unit = weight_unit(checked)
        fixed = np.empty((len(points), 0)) if fixed is None else fixed
        return cls(space, points, in_unit(checked, unit), unit, weights is not None, fixed, start)

    @classmethod
    def without_rows(cls, method: Method, space: Space) -> "Sample":
        """The centres in `method`, for a fit whose rows stay in their partitions. One point stands in."""
        return cls.of(method, space, space.from_axes(np.ones((space.n_axes, 1))))

    @property
    def weightless(self) -> Floats:
        """The points that have no weight. They get a label, but shape no cluster."""
        return self.points.compress(self.weights == 0, axis=1)
