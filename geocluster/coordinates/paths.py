"""The points, lines and rings of some shapes, as plain arrays that a kernel can take."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely

from geocluster.arrays import Floats, Ints
from geocluster.sphere.curves import runs
from geocluster.sphere.parts import Geometries, single_parts

POINT, LINE, EXTERIOR, HOLE = range(4)  # These are the kinds of path. The first three are dimensions too.


@dataclass(frozen=True)
class Paths:
    """Path i runs from vertex `starts[i]` to the next start, is of `kinds[i]`, and belongs to `rows[i]`.

    A polygon's holes follow its exterior ring, and nothing that is empty has a path.
    """

    xy: Floats
    starts: Ints
    rows: Ints
    kinds: Ints
    shapes: Geometries

    @classmethod
    def of_shapes(cls, shapes: Geometries) -> "Paths":
        """The paths of shapely objects."""
        parts, rows = single_parts(shapes, copy=False)
        n_holes = shapely.get_num_interior_rings(parts)
        part, ring = runs(1 + n_holes)
        # Taking rings apart copies them, so it is done only for polygons with holes.
        lengths = shapely.get_num_coordinates(parts)[part]
        lengths[n_holes[part] > 0] = shapely.get_num_coordinates(shapely.get_rings(parts[n_holes > 0]))
        kinds, kept = np.where(ring > 0, HOLE, shapely.get_dimensions(parts)[part]), lengths > 0
        starts = np.append(0, lengths[kept].cumsum())
        return cls(shapely.get_coordinates(parts), starts, rows[part[kept]], kinds[kept], shapes)

    @property
    def n_rows(self) -> int:
        """How many rows there are, with a path or not."""
        return len(self.shapes)

    @property
    def lengths(self) -> Ints:
        """How many vertices each path has."""
        return np.diff(self.starts)

    @property
    def vertex_rows(self) -> Ints:
        """The row of each vertex."""
        return self.rows.repeat(self.lengths)

    @cached_property
    def widths(self) -> Floats:
        """How far each row reaches along x. It is NaN for a row with no vertex, or one that isn't finite."""
        west, _, east, _ = shapely.bounds(self.shapes).T
        with np.errstate(invalid="ignore", over="ignore"):
            widths = east - west
        if not (finite := np.isfinite(self.xy)).all():
            widths[self.vertex_rows[~finite.all(axis=1)]] = np.nan
        return widths

    def take(self, chosen: Ints) -> "Paths":
        """Some of the paths, in order."""
        lengths = self.starts[chosen + 1] - self.starts[chosen]
        starts = np.append(0, lengths.cumsum())
        vertices = np.arange(starts[-1]) + (self.starts[chosen] - starts[:-1]).repeat(lengths)
        return Paths(
            self.xy.take(vertices, axis=0), starts, self.rows[chosen], self.kinds[chosen], self.shapes
        )
