"""A layer's shapes, from its own CRS and kind of edge to a flat map in WGS84 degrees."""

import shapely

from geocluster.coordinates.features import Features
from geocluster.coordinates.locations import HALF_THE_WORLD_M
from geocluster.sphere.curves import METRES_PER_DEGREE
from geocluster.sphere.edges import clockwise_boxes
from geocluster.sphere.parts import Geometries, with_edge_over, with_edges_up_to
from geocluster.sphere.seams import cut_at_seams

_LONGEST_PROJECTED_EDGE_M = 5_000.0


def shapes_on_world_map(features: Features) -> Geometries:
    """The shapes in WGS84, fit for a flat map. Those that were so already are left exactly as they are."""
    shapes = features.in_wgs84().shapes
    if _metres_per_unit(features) and len(far := with_edge_over(shapes, 90, slice(1))):
        # A long edge is subdivided in the layer's own CRS, which settles which way round the globe it goes.
        shapes = shapes.copy()
        shapes[far] = densified(Features(features.crs, shapes=features.shapes[far])).in_wgs84().shapes
    return cut_at_seams(shapes, spherical_edges=features.spherical_edges)


def densified(features: Features) -> Features:
    """The features, with enough vertices that edges which are straight in their projection stay so."""
    if not (unit_m := _metres_per_unit(features)):
        return features
    shapes = with_edges_up_to(features.shapes, _LONGEST_PROJECTED_EDGE_M / unit_m)
    leaping = with_edge_over(features.shapes, HALF_THE_WORLD_M / unit_m, slice(1))
    shapes[leaping] = features.shapes[leaping]  # Such an edge may cross the projection's own seam.
    return Features(features.crs, shapes=shapes)


def from_clockwise_shells(features: Features) -> Features:
    """Features from a format whose exterior rings run clockwise, as a shapefile's do.

    Boxes over 180° wide are rewound, because clockwise winding would suggest that they cross 180°.
    """
    if features.xy is not None:
        return features
    unit_m = _metres_per_unit(features)
    units_per_degree = METRES_PER_DEGREE / unit_m if unit_m else 1
    rows = clockwise_boxes(features.without_blanks().shapes, units_per_degree)
    if not len(rows):
        return features
    shapes = features.shapes.copy()
    shapes[rows] = shapely.orient_polygons(shapes[rows])
    return Features(features.crs, shapes=shapes)


def _metres_per_unit(features: Features) -> float | None:
    """The unit of the projection in which the edges are straight, if there is one."""
    crs = features.crs
    is_flat = crs is not None and crs.is_projected and not features.spherical_edges
    return crs.axis_info[0].unit_conversion_factor if crs is not None and is_flat else None
