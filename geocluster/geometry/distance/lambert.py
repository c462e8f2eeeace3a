"""Tables of geodesic distances, by a formula that is many times quicker than pyproj and nearly as exact."""

import numpy as np

from geocluster.arrays import Floats
from geocluster.kernels.decorators import inline_kernel, vector_kernel
from geocluster.kernels.series import arctangent_ratio

_ANTIPODE_RADIANS_PER_FLATTENING = 18  # On the Earth, pyproj takes the pairs within 3.5° of opposite.


@inline_kernel
def lambert_length(first: tuple, second: tuple, a_m: float, f: float) -> tuple[float, float]:
    """Apply Lambert's (1942) formula to two unit vectors. Also return their span, which is 0 at antipodes."""
    (x, y, z), (other_x, other_y, other_z) = first, second
    # For an arc σ, the chord is 2·sin(σ/2) and the span 2·cos(σ/2).
    chord_squared = (x - other_x) ** 2 + (y - other_y) ** 2 + (z - other_z) ** 2
    span_squared = (x + other_x) ** 2 + (y + other_y) ** 2 + (z + other_z) ** 2
    chord, span = np.sqrt(chord_squared), np.sqrt(span_squared)
    tangent = chord / (2 + span + np.sqrt(8 + 4 * span))  # This is tan(σ/8).
    arc, sine = 8 * tangent * arctangent_ratio(tangent * tangent), 0.5 * chord * span
    inverse = 1 / (chord_squared * span_squared + 1e-200)
    middle = (z + other_z) ** 2 * chord_squared * inverse
    slope = (z - other_z) ** 2 * span_squared * inverse
    first_order = (arc - sine) * middle + (arc + sine) * slope
    # Near the antipode a geodesic bends towards a pole, so one term in f² is added to Lambert's.
    swing = 0.25 * arc * arc * middle * (1 - middle - slope) * chord_squared**2 * span * inverse
    return a_m * (arc - 0.5 * f * (first_order + f * swing)), span


@vector_kernel
def fill_table(first: Floats, second: Floats, a_m: float, f: float, table: Floats) -> int:
    """Measure between unit vectors. Pairs near antipodes get -1; return their count."""
    xs, ys, zs = second[0], second[1], second[2]
    least_span = _ANTIPODE_RADIANS_PER_FLATTENING * abs(f)
    n_declined = 0
    for i in range(first.shape[1]):
        origin, row = (first[0, i], first[1, i], first[2, i]), table[i]
        for j in range(len(row)):
            length_m, span = lambert_length(origin, (xs[j], ys[j], zs[j]), a_m, f)
            row[j] = -1.0 if span < least_span else length_m
            n_declined += span < least_span
    return n_declined
