"""The home of a fixed centre is the row that must be in its cluster."""

import numpy as np
import shapely
from scipy.spatial import KDTree

from geocluster.algorithms.rows import Footprints
from geocluster.arrays import Floats, Ints
from geocluster.geometry.space import Space
from geocluster.sphere.parts import Geometries


def home_rows(footprints: Footprints, space: Space, points: Floats, centers: Floats) -> Ints:
    """For each centre, the row whose polygon holds it, or else the nearest row."""
    if space.follows_chords:
        tree = KDTree(points[: space.n_axes].T, balanced_tree=False)
        rows = tree.query(centers[: space.n_axes].T)[1]
    else:
        rows = space.table(points, centers).argmin(axis=0)
    if footprints.shapes is None:
        return np.asarray(rows)
    holders = holding_rows(footprints.shapes, space.coordinates(centers))
    return np.where(holders < 0, rows, holders)


def holding_rows(shapes: Geometries, places: Floats) -> Ints:
    """For each place, a row whose shape holds it, or -1."""
    rows = np.full(len(places), -1)
    held, holders = shapely.STRtree(shapes).query(shapely.points(places), predicate="intersects")
    rows[held] = holders
    return rows
