"""What a page tells about each row. Pages are shared, so they hold no column that wasn't chosen."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from geocluster.arrays import Floats, Ints
from geocluster.coordinates.tables.columns import find_column, matching_columns
from geocluster.errors import InputError, option
from geocluster.maps.labels import in_full
from geocluster.maps.options import is_set
from geocluster.maps.scene import REJECTED, Scene
from geocluster.words import capitalized

Tooltips: TypeAlias = list[tuple[str, NDArray[np.object_]]]  # Each line's title, and its text for each row.


@dataclass(frozen=True)
class Told:
    """The columns that a page tells of. `asked` are those of the option `tooltip`."""

    scene: Scene
    asked: list[str]

    @classmethod
    def of(cls, scene: Scene, tooltip: Any) -> Self:
        """Read the option `tooltip`."""
        names = [name for table in (scene.attributes, scene.site_attributes) for name in _names(table)]
        return cls(scene, _asked_names(tooltip, [*dict.fromkeys(names)]))

    @property
    def searched(self) -> list[str]:
        """The titles of the lines that a search reads."""
        return [REJECTED, *map(self._title, filter(None, [self.scene.id_column, *self.asked]))]

    def rows(self) -> Tooltips:
        """The lines for each row. Its id, if it has one, is the first."""
        scene = self.scene
        shown = [scene.id_column, *_default_names(scene, _names(scene.attributes)), *self.asked]
        return self._lines(scene.attributes, shown) or _place_lines(scene, scene.coordinates)

    def centers(self, clusters: Ints) -> Tooltips:
        """The size, the weight and the place of each of these clusters."""
        scene = self.scene
        sizes = scene.sizes if scene.full_sizes is None else scene.full_sizes
        totals: dict[str, Floats | Ints] = {capitalized(scene.row_noun): sizes}
        totals |= {} if scene.weights is None else {self._title(scene.weight_name): scene.totals}
        lines = [(title, np.array([*map(in_full, each[clusters])], object)) for title, each in totals.items()]
        return lines + self._of_sites(self.asked, clusters) + _place_lines(scene, scene.centers[clusters])

    def rejected(self, places: Floats) -> Tooltips:
        """The name and the place of each site that wasn't chosen."""
        scene, rows = self.scene, len(self.scene.centers) + np.arange(len(places))
        names = [texts for _, texts in self._of_sites(scene.site_name_columns, rows)]
        heading = (REJECTED, names[0] if names else np.full(len(places), "", dtype=object))
        return [heading, *self._of_sites(self.asked, rows), *_place_lines(scene, places)]

    def _of_sites(self, shown: Sequence[str], rows: Ints) -> Tooltips:
        return [(title, texts[rows]) for title, texts in self._lines(self.scene.site_attributes, shown)]

    def _lines(self, table: pd.DataFrame | None, shown: Sequence[str | None]) -> Tooltips:
        columns = _columns(table)
        return [
            (self._title(name), _texts(columns[name]))
            for name in dict.fromkeys(shown)
            if name and name in columns
        ]

    def _title(self, name: str) -> str:
        return name if (word := self.scene.words.column(name)) == name else capitalized(word)


def _columns(table: pd.DataFrame | None) -> dict[str, pd.Series]:
    columns = () if table is None else table.items()
    return {str(name): column for name, column in columns if column.dtype.name != "geometry"}


def _names(table: pd.DataFrame | None) -> list[str]:
    return [*_columns(table)]


def _place_lines(scene: Scene, coordinates: Floats) -> Tooltips:
    if scene.planar:
        return [(axis, _texts(pd.Series(values))) for axis, values in zip("xy", coordinates.T, strict=True)]
    lon, lat = (_texts(pd.Series(values.round(6))) for values in coordinates.T)
    return [("Latitude", lat), ("Longitude", lon)]


def _texts(column: pd.Series) -> NDArray[np.object_]:
    if pd.api.types.is_float_dtype(column):
        # Digits past the type's precision are left out, so that 0.1 + 0.2 reads 0.3.
        is_single = column.dtype.itemsize < 8
        values = column.to_numpy(np.float32 if is_single else np.float64, na_value=np.nan)
        values = values.astype(str).astype(np.float64) if is_single else values
        texts = [f"{value:.15g}" for value in values.tolist()]
    else:
        texts = [str(value) for value in column.tolist()]
    return np.where(column.isna(), "", np.array(texts, dtype=object))


def _default_names(scene: Scene, names: list[str]) -> list[str]:
    if scene.tooltip_columns is None:
        return [name for name in names if name != "cluster"]
    return [found for name in scene.tooltip_columns for found in matching_columns(names, name)[:1]]


def _asked_names(tooltip: Any, names: list[str]) -> list[str]:
    if tooltip is True:
        raise InputError(f"{option('tooltip')} must be a column's name, or a list of names.")
    asked = tooltip if pd.api.types.is_list_like(tooltip) else [tooltip] * is_set(tooltip)
    try:
        return [find_column(names, name) for name in asked]
    except InputError as error:
        raise InputError(f"In {option('tooltip')}: {error}") from None
