"""The points, lines and rings of some features as plain arrays, which need no object for each feature."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import shapely

from geocluster.arrays import Bools, Floats, Ints
from geocluster.coordinates.wkb import byte_bounds, parse_wkb
from geocluster.errors import InputError

_VERTEX_BYTES = 16


@dataclass(frozen=True)
class Paths:
    """Path i runs from vertex `starts[i]` to the next start, is of `kinds[i]`, and belongs to `rows[i]`.

    A polygon's holes follow its shell, and nothing that is empty has a path. `source` is the rows' geometry.
    """

    xy: Floats
    starts: Ints
    rows: Ints
    kinds: Ints
    source: pa.Array | np.ndarray

    @classmethod
    def of_wkb(cls, wkb: pa.Array, *, trusted: bool = False) -> "Paths | None":
        """The paths, or None if a value is damaged or unusual. GEOS wrote those that are `trusted`."""
        from geocluster.coordinates.path_kernels import walk_wkb

        wkb = wkb.cast(pa.large_binary())
        ends, buffer = byte_bounds(wkb), wkb.buffers()[2]
        spans = np.column_stack([np.where(wkb.is_valid(), ends[:-1], -1), ends[1:]])
        data = memoryview(buffer or b"").toreadonly()
        data = data if len(data) > _VERTEX_BYTES else memoryview(bytes(data).ljust(2 * _VERTEX_BYTES))
        views = (
            np.ndarray(len(data) - np.dtype(each).itemsize + 1, each, data, strides=(1,))
            for each in ("u1", "<u4", "<f8")
        )
        most = (ends[-1] - ends[0]) // _VERTEX_BYTES  # Memory that is never written to costs nothing.
        xy, found = np.empty((most, 2)), np.empty((most, 3), np.int64)
        if (n_paths := walk_wkb(*views, spans, trusted, xy, found)) < 0:
            return None
        starts, (rows, kinds) = np.append(0, found[:n_paths, 0]), found[:n_paths, 1:].T.copy()
        return cls(xy[: starts[-1]], starts, rows, kinds, wkb)

    @classmethod
    def of_shapes(cls, shapes: np.ndarray) -> "Paths":
        """The paths of shapely objects."""
        wkb = shapely.to_wkb(shapes, output_dimension=2, byte_order=1, flavor="iso")
        if (paths := cls.of_wkb(pa.array(wkb, pa.large_binary()), trusted=True)) is None:
            raise InputError("The geometry has curves. Convert them to straight segments.")
        return replace(paths, source=shapes)

    @property
    def n_rows(self) -> int:
        """How many rows there are, with a path or not."""
        return len(self.source)

    @property
    def lengths(self) -> Ints:
        """How many vertices each path has."""
        return np.diff(self.starts)

    @property
    def vertex_rows(self) -> Ints:
        """The row of each vertex."""
        return self.rows.repeat(self.lengths)

    @cached_property
    def widths(self) -> Floats:
        """How far each row reaches along x. It is NaN for a row with no vertex, or one that isn't finite."""
        widths = np.full(self.n_rows, np.nan)
        if len(firsts := np.flatnonzero(np.diff(self.rows, prepend=-1))):
            x, starts = self.xy[:, 0], self.starts[firsts]
            with np.errstate(invalid="ignore", over="ignore"):
                widths[self.rows[firsts]] = np.maximum.reduceat(x, starts) - np.minimum.reduceat(x, starts)
        if not (finite := np.isfinite(self.xy)).all():
            widths[self.vertex_rows[~finite.all(axis=1)]] = np.nan
        return widths

    def shapes(self, wanted: Bools) -> np.ndarray:
        """Shapely objects for the `wanted` rows, and None for the others."""
        shapes, source = np.full(self.n_rows, None), self.source
        if wanted.any():
            shapes[wanted] = (
                source[wanted] if isinstance(source, np.ndarray) else parse_wkb(source.filter(wanted))
            )
        return shapes

    def take(self, chosen: Ints) -> "Paths":
        """Some of the paths, in order."""
        lengths = self.starts[chosen + 1] - self.starts[chosen]
        starts = np.append(0, lengths.cumsum())
        if len(chosen) and chosen[-1] - chosen[0] == len(chosen) - 1:
            xy = self.xy[self.starts[chosen[0]] :][: starts[-1]]
        else:
            xy = self.xy.take(
                np.arange(starts[-1]) + (self.starts[chosen] - starts[:-1]).repeat(lengths), axis=0
            )
        return Paths(xy, starts, self.rows[chosen], self.kinds[chosen], self.source)
