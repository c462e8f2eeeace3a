"""Dissolve a layer of polygons by cluster, closing the slivers that careless drawing leaves."""

from contextlib import suppress

import numpy as np
import shapely

from geocluster.arrays import Ints
from geocluster.shapes.cells.faces import adopted, cut_into_faces, merge_faces
from geocluster.sphere.parts import Geometries, single_parts
from geocluster.threads import map_threads

# A gap is a digitising error if it is under this share of the width of the layer's smaller polygons.
_SLIVER_SHARE = 0.01
_SMALL_PERCENTILE = 10
_TOUCH_DEG = 1e-9


def dissolve(shapes: Geometries, labels: Ints) -> Geometries:
    """The union of the polygons of each label from 0 up. Where labels overlap, the smaller piece wins.

    No vertex is moved, so the outlines lie on the layer's own.
    """
    widths_deg = 4 * shapely.area(shapes) / shapely.length(shapes)
    # In a detailed layer, a gap that is about as wide as an edge is long was drawn on purpose.
    edge_deg = np.median(shapely.length(shapes) / shapely.get_num_coordinates(shapes))
    sliver_deg = min(_SLIVER_SHARE * np.percentile(widths_deg, _SMALL_PERCENTILE), edge_deg / 4)
    rows, (polygons, row) = shapely.STRtree(shapes), single_parts(shapes, 2, copy=False)
    groups = np.split(polygons[np.argsort(labels[row])], np.bincount(labels[row]).cumsum()[:-1])
    unions = np.full(labels.max() + 1, shapely.Polygon())
    for index, (group, union) in enumerate(zip(groups, map_threads(_union, groups), strict=True)):
        unions[index] = union
        if len(group) > 1 and len(cracks := _gaps(union, rows, sliver_deg)):
            with np.errstate(divide="ignore", invalid="ignore"):  # GEOS meets parallel sides in a crack.
                fillers = shapely.buffer(cracks, _TOUCH_DEG, join_style="mitre")
            filled = union.union(shapely.disjoint_subset_union_all(fillers))
            unions[index] = _without_pinholes(filled, sliver_deg**2)
    pieces, label = single_parts(unions, 2)
    gaps = _gaps(_union(pieces), rows, sliver_deg)
    if not len(gaps) and shapely.coverage_is_valid(pieces):
        return unions
    # A gap can run between many clusters, so each of its triangles joins a neighbour of its own.
    faces = cut_into_faces(pieces, shapely.constrained_delaunay_triangles(gaps))
    inner = shapely.STRtree(shapely.point_on_surface(faces))
    largest_first = np.argsort(-shapely.area(pieces))
    piece, face = inner.query(pieces[largest_first], "intersects")
    owner = np.full(len(faces), len(unions))
    owner[face] = label[largest_first[piece]]
    is_thin = shapely.area(faces) < sliver_deg / 2 * shapely.length(faces)
    is_loose = is_thin & (np.bincount(face, minlength=len(faces)) > 1)
    is_loose[inner.query(gaps, "intersects")[1]] = True
    is_loose |= (owner == len(unions)) & (
        shapely.area(faces) < _TOUCH_DEG * shapely.length(faces) + sliver_deg**2
    )
    kept = is_loose | (owner < len(unions))
    return merge_faces(faces[kept], adopted(faces[kept], owner[kept], is_loose[kept]), len(unions) + 1)[:-1]


def _gaps(union: shapely.Geometry, rows: shapely.STRtree, width_deg: float) -> Geometries:
    """The empty slivers between rows. An inlet in the coast of a single row isn't one."""
    grown = union.buffer(width_deg / 2, join_style="mitre")
    # This is a morphological closing. Shrinking by a little more keeps its outline off the true one.
    gaps = single_parts(
        np.array([grown.buffer(-0.502 * width_deg, join_style="mitre").difference(union)]), 2
    )[0]
    is_gap = np.bincount(rows.query(gaps, "dwithin", _TOUCH_DEG)[0], minlength=len(gaps)) > 1
    # What looks like a gap may be a narrow polygon of another cluster.
    gap, row = rows.query(shapely.point_on_surface(gaps), "within")
    is_gap[gap[shapely.area(rows.geometries[row]) < width_deg * shapely.length(rows.geometries[row])]] = False
    return gaps[is_gap]


def _without_pinholes(union: shapely.Geometry, least_deg2: float) -> shapely.Geometry:
    rings, part = shapely.get_rings(shapely.get_parts(union), return_index=True)
    kept = (np.diff(part, prepend=-1) > 0) | (shapely.area(shapely.polygons(rings)) > least_deg2)
    return union if kept.all() else shapely.union_all(shapely.polygons(rings[kept], indices=part[kept]))


def _union(polygons: Geometries) -> shapely.Geometry:
    # Most layers repeat each shared edge exactly, and then this is ten times as fast as an overlay.
    with suppress(shapely.errors.GEOSException):
        union = shapely.coverage_union_all(polygons)
        if union.is_valid and np.isclose(union.area, shapely.area(polygons).sum(), rtol=1e-9, atol=0):
            return union if len(polygons) else shapely.Polygon()
    return shapely.union_all(polygons)
