"""What a page tells about each row. Pages are shared, so they hold no column that wasn't chosen."""

from typing import Any

import numpy as np
import pandas as pd

from geocluster.arrays import Floats
from geocluster.coordinates.tables.columns import find_column, matching_columns
from geocluster.errors import InputError, option
from geocluster.maps.options import is_set
from geocluster.maps.scene import Scene
from geocluster.notices import notice

MOST_DEFAULT_COLUMNS = 15


def tooltip_lines(scene: Scene, tooltip: Any) -> list[tuple[str, Any]]:
    """Each line of a tooltip: its title, and its text for every row. `tooltip` names columns to add."""
    clusters = np.array([*map(scene.name, range(len(scene.centers))), scene.noise_name.lower()], dtype=object)
    lines = [("Cluster", clusters[scene.labels.clip(-1)])]
    table = pd.DataFrame() if scene.attributes is None else scene.attributes
    table = table.loc[:, [kind.name != "geometry" for kind in table.dtypes]]
    names = [str(name) for name in table.columns]
    for name in dict.fromkeys([*_default_names(scene, names), *_asked_names(tooltip, names)]):
        column = table.iloc[:, names.index(name)]
        lines.append((name, np.where(column.isna(), "", column.astype(object).map(str, na_action="ignore"))))
    if len(lines) == 1:
        lines.append(("Place", np.array(place_texts(scene, scene.coordinates), dtype=object)))
    return lines


def place_texts(scene: Scene, coordinates: Floats) -> list[str]:
    """Coordinates as a tooltip words them."""
    x, y = (pd.Series(column.round(6)).astype(str) for column in coordinates.T)
    return (x + ", " + y if scene.planar else "lat " + y + ", lon " + x).tolist()


def _default_names(scene: Scene, names: list[str]) -> list[str]:
    if scene.tooltip_columns is None:
        shown = [name for name in names if name != "cluster"]
    else:
        shown = [found for name in scene.tooltip_columns for found in matching_columns(names, name)[:1]]
    if len(shown) > MOST_DEFAULT_COLUMNS:
        notice(
            f"Tooltips show the first {MOST_DEFAULT_COLUMNS} of {len(shown)} columns. "
            f"Name others with {option('tooltip')}."
        )
    return shown[:MOST_DEFAULT_COLUMNS]


def _asked_names(tooltip: Any, names: list[str]) -> list[str]:
    if tooltip is True:
        raise InputError(f"{option('tooltip')} must be a column's name, or a list of names.")
    asked = tooltip if pd.api.types.is_list_like(tooltip) else [tooltip] * is_set(tooltip)
    try:
        return [find_column(names, name) for name in asked]
    except InputError as error:
        raise InputError(f"In {option('tooltip')}: {error}") from None
