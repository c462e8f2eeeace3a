"""Series for trigonometric functions. Unlike the C library's calls, they let a loop use SIMD."""

from math import factorial

import numpy as np

from geocluster.kernels.decorators import inline_kernel

# These are Taylor coefficients in x², highest first: of atan(x)/x, and of sin(x)/x and cos(x).
_ARCTANGENT = tuple((-1) ** n / (2 * n + 1) for n in range(12, -1, -1))
_SINE_COSINE = tuple(
    ((-1) ** n / factorial(2 * n + 1), (-1) ** n / factorial(2 * n)) for n in range(8, -1, -1)
)


@inline_kernel
def arctangent_ratio(square: float) -> float:
    """atan(x) / x, given x². It is meant for an eighth of an arc, so x is at most tan 22.5°."""
    total = 0.0
    for term in _ARCTANGENT:
        total = total * square + term
    return total


@inline_kernel
def sine_and_cosine(degrees: float) -> tuple[float, float]:
    """Both to full precision. Reducing in degrees is exact, so the poles and ±180° are one place each."""
    quadrant = np.floor(degrees / 90 + 0.5)
    angle = (degrees - 90 * quadrant) * (np.pi / 180)
    sine = cosine = 0.0
    for sine_term, cosine_term in _SINE_COSINE:
        sine = sine * (angle * angle) + sine_term
        cosine = cosine * (angle * angle) + cosine_term
    sine *= angle
    quadrant -= 4 * np.floor(quadrant / 4)
    odd = (quadrant == 1) | (quadrant == 3)
    sign = -1.0 if quadrant >= 2 else 1.0
    return sign * (cosine if odd else sine), sign * (-sine if odd else cosine)
