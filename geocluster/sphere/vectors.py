"""Places as directions in space, where 180° and the poles are nothing special."""

import numpy as np

from geocluster.arrays import Floats


def to_vectors(lon: Floats, lat: Floats) -> Floats:
    """Unit surface normals, one a row."""
    lon_rad, lat_rad = np.radians(lon), np.radians(lat)
    cos_lat = np.cos(lat_rad)
    return np.stack([cos_lat * np.cos(lon_rad), cos_lat * np.sin(lon_rad), np.sin(lat_rad)], axis=-1)


def to_degrees(vectors: Floats) -> tuple[Floats, Floats]:
    """The longitudes and latitudes that vectors of any length point at."""
    x, y, z = np.moveaxis(vectors, -1, 0)
    return np.degrees(np.arctan2(y, x)), np.degrees(np.arctan2(z, np.hypot(x, y)))


def normalized(vectors: Floats) -> Floats:
    """The vectors scaled to length 1."""
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def tangent_axes(normals: Floats) -> tuple[Floats, Floats]:
    """Two unit vectors that make a right-handed frame with each normal."""
    first = normalized(np.cross(np.eye(3)[np.abs(normals).argmin(axis=-1)], normals))
    return first, np.cross(normals, first)


def cap_center(vectors: Floats, max_radius_deg: float) -> Floats | None:
    """The centre of a cap of at most this radius (60° to 90°) that holds all the vectors, if there is one."""
    from scipy.optimize import nnls

    total = vectors.sum(axis=0)
    if (vectors @ total).min() > 0.9 * np.linalg.norm(total):
        return normalized(total)
    if len(vectors) > 1_000 and cap_center(vectors[:: len(vectors) // 200], max_radius_deg) is None:
        return None
    # The smallest cap is centred on the point of the vectors' convex hull that is nearest the origin.
    shares, _ = nnls(np.vstack([vectors.T, np.ones(len(vectors))]), np.array([0.0, 0.0, 0.0, 1.0]))
    nearest = shares @ vectors / shares.sum()
    return normalized(nearest) if np.linalg.norm(nearest) > np.cos(np.radians(max_radius_deg)) else None


def projection_center(vectors: Floats) -> Floats:
    """The direction opposite the vectors' emptiest side."""
    outline = vectors
    if len(vectors) > 10_000:  # One vector from each cube of about 2° shows where the empty side is.
        rows = np.full((64, 64, 64), -1)
        rows[tuple((31.5 * (vectors.T + 1)).astype(np.intp))] = np.arange(len(vectors))
        outline = vectors[rows[rows >= 0]]
    center = cap_center(outline, 89.0)
    if center is None:  # No hemisphere holds them, so directions on a Fibonacci spiral are tried.
        turns = np.arange(200, dtype=np.float64)
        trials = to_vectors(turns * 137.508, np.degrees(np.arcsin((turns + 0.5) / 100 - 1)))
        center = -min(trials, key=lambda trial: (outline @ trial).max())
    return center


def stereographic(vectors: Floats) -> Floats:
    """Project from the sphere's emptiest side. Circles stay circles, so Delaunay triangles stay so too."""
    center = projection_center(vectors)
    return vectors @ np.column_stack(tangent_axes(center)) / (1 + vectors @ center)[:, np.newaxis]
