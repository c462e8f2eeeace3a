"""Word numbers for a reader, and place labels so that they overlap nothing."""

import numpy as np
import shapely

from geocluster.arrays import Bools, Floats

_FRAME_MARGIN_PT = 2
_BATCH = 100
# A label may stand on these sides of its point, in the order that cartographers prefer.
_SIDES = np.array([(1, 0.6), (-1, 0.6), (1, -0.6), (-1, -0.6), (0, 1), (0, -1)])


def readable(number: float) -> str:
    """A number to three figures, or in full from 1,000 to 9,999.

    >>> [readable(each) for each in (0.5, 1234.5, 45_678, 999_600, 1.2e6, -3.14159e9)]
    ['0.5', '1,234', '45.7k', '1M', '1.2M', '-3.14B']
    """
    rounded = float(f"{number:.3g}")
    if not 1e3 <= abs(rounded) < 1e15:
        return f"{rounded + 0:.3g}"
    if abs(number) < 9_999.5:
        return f"{number:,.0f}"
    power = int(np.log10(abs(rounded))) // 3
    return f"{rounded / 1000**power:g}{' kMBT'[power]}"


def in_full(number: float) -> str:
    """A total as an account gives it, to the cent.

    >>> [in_full(each) for each in (1_234_567, 0.1 + 1234.2, 0.00125)]
    ['1,234,567', '1,234.3', '0.00125']
    """
    return f"{round(number, 2):,.15g}" if abs(number) >= 1 else readable(number)


def readable_length(metres: float) -> str:
    """A length in metres or kilometres, to three figures or to the kilometre.

    >>> [readable_length(each) for each in (0.254, 999.6, 12_345_678)]
    ['0.254 m', '1 km', '12,346 km']
    """
    if metres < 999.5:
        return f"{round(metres, 3):.3g} m"
    return f"{metres / 1000:.3g} km" if metres < 999_500 else f"{metres / 1000:,.0f} km"


class LabelPlacer:
    """Keeps the boxes that are taken on a map. All lengths are in typographic points."""

    def __init__(self, frame: shapely.Geometry) -> None:
        self.frame = frame.buffer(-_FRAME_MARGIN_PT)
        shapely.prepare(self.frame)
        self._middles, self._halves = np.empty((2, 0, 2))
        self._blocks_dots = np.empty(0, dtype=bool)

    def reserve(self, middles: Floats, size: Floats | float, *, blocks_dots: bool = True) -> None:
        """Keep labels off boxes of this width and height."""
        self._blocks_dots = np.append(self._blocks_dots, np.full(len(middles), blocks_dots))
        self._middles = np.vstack([self._middles, middles])
        self._halves = np.vstack([self._halves, np.broadcast_to(np.divide(size, 2), (len(middles), 2))])

    @property
    def n_taken(self) -> int:
        """How many boxes are taken."""
        return len(self._middles)

    def release(self, n_kept: int) -> None:
        """Free all but the first boxes that were taken."""
        self._middles, self._halves = self._middles[:n_kept], self._halves[:n_kept]
        self._blocks_dots = self._blocks_dots[:n_kept]

    def _is_free(self, middles: Floats, size: Floats | float, counted: Bools | bool = True) -> Bools:
        """Which of these boxes are inside the frame, and clear of all that are taken."""
        half = np.divide(size, 2)
        clashes = (np.abs(middles[:, np.newaxis] - self._middles) < half + self._halves).all(axis=2)
        inside = shapely.contains(self.frame, shapely.box(*(middles - half).T, *(middles + half).T))
        return inside & ~np.any(clashes & counted, axis=1)

    def take_first(self, middles: Floats, size: Floats, margin: float) -> int | None:
        """Take the first of these boxes that is free, and return its position among them."""
        for start in range(0, len(middles), _BATCH):
            if (free := self._is_free(middles[start : start + _BATCH], size)).any():
                self.reserve(middles[[start + free.argmax()]], size + 2 * margin)
                return start + int(free.argmax())
        return None

    def place(
        self, at: Floats, size: Floats, gap: float, margin: float = 0.0, *, dot: bool = False
    ) -> Floats | None:
        """Take the best free box that is `gap` from a point, and return the offset to its middle.

        With `dot`, the point is a new symbol that needs room too. Later labels keep a `margin` from this one.
        """
        offsets = _SIDES * (size / 2 + gap)
        free = self._is_free(at + offsets, size)
        if not free.any() or (dot and not self._is_free(at[np.newaxis], gap, self._blocks_dots)[0]):
            return None
        self.reserve(at + offsets[[free.argmax()]], size + 2 * margin)
        self.reserve(at[np.newaxis], gap)
        return offsets[free.argmax()]
