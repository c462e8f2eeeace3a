"""From a squared chord to the squared arc over it, where `curvature` is 1 over the squared radius."""

from geocluster.compiler import inline_kernel


@inline_kernel
def squared_arc(square: float, curvature: float) -> float:
    """Sum the Taylor series of arcsin². It is within 1e-4 up to 90°, and 24% short at the antipode."""
    t = square * curvature
    tail = 1 / 3150 + t * (1 / 22_600 + t * (1 / 34_100))  # These two are fitted to the rest of the series.
    return square * (1 + t * (1 / 12 + t * (1 / 90 + t * (1 / 560 + t * tail))))


@inline_kernel
def arc_slope(square: float, curvature: float) -> float:
    """The derivative of `squared_arc`."""
    t = square * curvature
    tail = 5 / 3150 + t * (6 / 22_600 + t * (7 / 34_100))
    return 1 + t * (2 / 12 + t * (3 / 90 + t * (4 / 560 + t * tail)))
