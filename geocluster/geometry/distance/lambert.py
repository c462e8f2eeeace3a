"""Tables of geodesic distances, by a formula that is many times quicker than pyproj and nearly as exact."""

import numpy as np

from geocluster.arrays import Floats
from geocluster.kernels.decorators import vector_kernel
from geocluster.kernels.series import arctangent_ratio

_ANTIPODE_RADIANS_PER_FLATTENING = 18  # On the Earth, pyproj takes the pairs within 3.5° of opposite.


@vector_kernel
def fill_table(first: Floats, second: Floats, a_m: float, f: float, table: Floats) -> int:
    """Apply Lambert's (1942) formula to unit vectors. Pairs near antipodes get -1; return their count."""
    xs, ys, zs = second[0], second[1], second[2]
    least_span = _ANTIPODE_RADIANS_PER_FLATTENING * abs(f)
    n_declined = 0
    for i in range(first.shape[1]):
        x, y, z, row = first[0, i], first[1, i], first[2, i], table[i]
        for j in range(len(row)):
            # For an arc σ, the chord is 2·sin(σ/2) and the span 2·cos(σ/2).
            chord_squared = (x - xs[j]) ** 2 + (y - ys[j]) ** 2 + (z - zs[j]) ** 2
            span_squared = (x + xs[j]) ** 2 + (y + ys[j]) ** 2 + (z + zs[j]) ** 2
            chord, span = np.sqrt(chord_squared), np.sqrt(span_squared)
            tangent = chord / (2 + span + np.sqrt(8 + 4 * span))  # This is tan(σ/8).
            arc, sine = 8 * tangent * arctangent_ratio(tangent * tangent), 0.5 * chord * span
            inverse = 1 / (chord_squared * span_squared + 1e-200)
            middle = (z + zs[j]) ** 2 * chord_squared * inverse
            slope = (z - zs[j]) ** 2 * span_squared * inverse
            first_order = (arc - sine) * middle + (arc + sine) * slope
            # Near the antipode a geodesic bends towards a pole, so one term in f² is added to Lambert's.
            swing = 0.25 * arc * arc * middle * (1 - middle - slope) * chord_squared**2 * span * inverse
            length_m = a_m * (arc - 0.5 * f * (first_order + f * swing))
            row[j] = -1.0 if span < least_span else length_m
            n_declined += span < least_span
    return n_declined
