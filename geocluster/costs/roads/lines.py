"""Roads as they were read, before they are joined into a graph."""

from typing import NamedTuple

from geocluster.arrays import Bools, Floats
from geocluster.sphere.parts import Geometries

WALKING_KMH = 5.0


class Roads(NamedTuple):
    """Single lines in WGS84 degrees, with a value in each array for each line."""

    lines: Geometries
    forward: Bools  # Whether one may travel in the order of the line's vertices.
    backward: Bools
    speed_kmh: Floats | None = None
    has_frontage: Bools | None = None  # Whether one can get onto the line from beside it. By default one can.
    credit: str | None = None  # The credit that the data's licence asks for.
