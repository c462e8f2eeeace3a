"""What a page tells about each row. Pages are shared, so they hold no column that wasn't chosen."""

from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from geocluster.arrays import Floats, Ints
from geocluster.coordinates.tables.columns import find_column, matching_columns
from geocluster.errors import InputError, option
from geocluster.maps.labels import readable
from geocluster.maps.options import is_set
from geocluster.maps.scene import Scene

Tooltips: TypeAlias = list[tuple[str, NDArray[np.object_]]]  # Each line's title, and its text for each row.


def row_tooltips(scene: Scene, tooltip: Any) -> Tooltips:
    """The lines that follow the cluster's name. `tooltip` names columns to add."""
    table = pd.DataFrame() if scene.attributes is None else scene.attributes
    table = table.loc[:, [kind.name != "geometry" for kind in table.dtypes]]
    names = [str(name) for name in table.columns]
    shown = dict.fromkeys([*_default_names(scene, names), *_asked_names(tooltip, names)])
    lines = [(name, _texts(table.iloc[:, names.index(name)])) for name in shown]
    return lines or _place_lines(scene, scene.coordinates)


def center_tooltips(scene: Scene, clusters: Ints) -> Tooltips:
    """The size, the weight and the place of each of these clusters."""
    sizes = scene.sizes if scene.full_sizes is None else scene.full_sizes
    lines = [(scene.row_noun.capitalize(), np.array([f"{size:,}" for size in sizes[clusters]], dtype=object))]
    if scene.weights is not None:
        lines.append((scene.weight_name, np.array([*map(readable, scene.totals[clusters])], dtype=object)))
    return lines + _place_lines(scene, scene.centers[clusters])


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
