"""What a map can show beside its clusters: a variable as colour or size, and further shapes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from geocluster.arrays import Floats, Ints
from geocluster.maps.style import INK, NOISE
from geocluster.sphere.parts import Geometries


@dataclass(frozen=True, eq=False)
class Variable:
    """A number or a category for each row, or for each cluster, and what its key is headed."""

    title: str
    values: Any
    of_clusters: bool = False


@dataclass(frozen=True, eq=False)
class Shading:
    """A class for each row or shape, and the classes' names and colours. The class -1 is `missing`.

    The colours of a ramp run from light to dark, so they stay apart in greyscale.
    """

    title: str
    classes: Ints
    names: Sequence[str]
    colors: Sequence[str]
    missing: str = "No data"
    missing_color: str = NOISE
    is_ramp: bool = False

    @property
    def palette(self) -> list[str]:
        """The colours, with that of the class -1 last."""
        return [*self.colors, self.missing_color]

    def entries(self, rows: Ints | slice = slice(None)) -> dict[int, str]:
        """The names of the classes that occur in these rows, as a key lists them."""
        names, used = [*self.names, self.missing], np.unique(self.classes[rows]).tolist()
        return {each: names[each] for each in sorted(used, key=lambda each: each < 0)}


@dataclass(frozen=True, eq=False)
class Sizing:
    """Symbols whose areas grow evenly from the value `zero` to `greatest`. `key` has a few round values."""

    title: str
    values: Floats
    of_clusters: bool
    zero: float
    greatest: float
    largest_pt: float
    least_pt: float
    key: Mapping[str, float]

    def diameters_pt(self, values: Floats) -> Floats:
        """The symbols' sizes. The least values, and missing ones, stay visible."""
        shares = np.nan_to_num((values - self.zero) / (self.greatest - self.zero)).clip(0, 1)
        return np.maximum(self.largest_pt * np.sqrt(shares), self.least_pt)


@dataclass(frozen=True, eq=False)
class Overlay:
    """Further shapes in EPSG:4326, which the legend calls `name`, drawn above the rows or beneath them.

    Polygons are filled at `opacity`, hatched and outlined. Lines are stroked, and points are ringed.
    `color` may be a shading of the shapes. Given `clusters`, each shape has the colour of its cluster.
    """

    name: str
    shapes: Geometries
    color: str | Shading = INK
    opacity: float = 0.0
    line_pt: float = 0.8
    hatch: str | None = None
    clusters: Ints | None = None
    is_above: bool = True
