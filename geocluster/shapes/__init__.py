"""Cluster polygons that are valid in EPSG:4326 anywhere on Earth: hulls and territories."""

from geocluster.shapes.hull import hulls
from geocluster.shapes.territory import territories

__all__ = ["hulls", "territories"]
