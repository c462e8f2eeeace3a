"""Cluster polygons that are valid in EPSG:4326 anywhere on Earth: hulls and territories."""

from geocluster.shapes.areas import measure_territories
from geocluster.shapes.hull import hulls
from geocluster.shapes.lookup import find_territory
from geocluster.shapes.place_names import best_known_places
from geocluster.shapes.territory import cluster_territories, territories

__all__ = [
    "best_known_places",
    "cluster_territories",
    "find_territory",
    "hulls",
    "measure_territories",
    "territories",
]
