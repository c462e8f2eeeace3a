"""Clusters on the ground: their polygons and their map, whether just fitted or read from a saved layer."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from pyproj import Geod

from geocluster.arrays import Floats, Ints
from geocluster.clustering.rows import Kind, Rows, is_path, named_columns
from geocluster.errors import InputError, option
from geocluster.geometry.cutting import shapes_on_world_map
from geocluster.geometry.features import Features
from geocluster.layers import open_layer
from geocluster.layers.arrow_tables import is_arrow_table


@dataclass(frozen=True, eq=False)
class ClusterMap:
    """`centers` are (lon, lat) if the rows are on the Earth, else in the rows' own columns.

    `tooltip_columns` names the distance, the weight and the group. A page shows those and the compared
    columns, and nothing else of the layer unless it is asked to.
    """

    rows: Rows
    labels: Ints
    centers: Floats
    geod: Geod
    weights: Floats | None = None
    weight_name: str | None = None
    names: list[str] | None = None
    tooltip_columns: tuple[str, ...] = ()

    def hulls(self, concave: bool | float = False) -> Any:
        """Each cluster's hull, which holds the whole of its lines and polygons."""
        from geocluster.shapes import hulls

        lonlat, labels = self._extent("hulls")
        return hulls(lonlat[:, 0], lonlat[:, 1], labels, geod=self.geod, concave=concave)

    def territories(self, clip: Any = None) -> Any:
        """The region nearest to each centre."""
        from geocluster.shapes import territories

        lonlat, _ = self._extent("territories")
        around = lonlat[:, 0], lonlat[:, 1]
        return territories(*self.centers.T, geod=self.geod, clip=read_clip(clip), around=around)

    def scene(self, *, tooltips: bool = False, members: Ints | slice = slice(None)) -> Any:
        """What the functions of `geocluster.maps` draw."""
        from geocluster.maps import Scene

        rows = self.rows
        require_drawable(rows)
        shapes = self._shapes
        return Scene(
            (rows.values if rows.lonlat is None else rows.lonlat)[members],
            self.labels[members],
            self.centers,
            weights=None if self.weights is None else self.weights[members],
            shapes=None if shapes is None else shapes[members],
            geod=self.geod,
            planar=rows.lonlat is None,
            attributes=rows.layer.to_frame().select_dtypes(exclude="geometry") if tooltips else None,
            tooltip_columns=self._used_columns() if tooltips else None,
            names=self.names,
            weight_name=self.weight_name or "Weight",
        )

    def options(self, *, concave: bool | float = False, clip: Any = None, **options: Any) -> dict[str, Any]:
        """Map options as `geocluster.maps` takes them: files opened, and polygons made to order."""
        if concave is not False:
            options["hulls"] = self.hulls(concave)
        if clip is not None:
            # Given "land", the map clips to the very coast that it draws.
            options["territories"] = clip if _is_word(clip) else self.territories(clip)
        if is_path(options.get("basemap")) or is_arrow_table(options.get("basemap")):
            options["basemap"] = read_frame(options["basemap"], "basemap")
        return options

    def save(self, path: Any, **options: Any) -> None:
        """Write the map in the format that the extension names."""
        from geocluster.maps import check_map_path, save_map

        is_page = check_map_path(path).suffix.lower() == ".html"
        save_map(self.scene(tooltips=is_page), path, **self.options(**options))

    def _used_columns(self) -> list[str]:
        rows = self.rows
        compared = named_columns(rows.layer, rows.reading)
        if rows.kind is Kind.CATEGORIES or (
            rows.kind is Kind.NUMBERS and rows.layer.contents().features is None
        ):
            compared = [name for name in rows.axis_names if name in rows.layer.column_names]
        return [*self.tooltip_columns, *compared]

    @cached_property
    def _shapes(self) -> Any:
        """The rows' lines and polygons in EPSG:4326. A row with no location has none, whatever it holds."""
        features = None if self.rows.lonlat is None else self.rows.layer.contents().features
        if features is None or features.xy is not None:
            return None
        shapes = np.where(self.rows.located, features.shapes, np.array(None))
        return shapes_on_world_map(
            Features(features.crs, shapes=shapes, spherical_edges=features.spherical_edges)
        )

    def _extent(self, purpose: str) -> tuple[Floats, Ints]:
        """The rows' locations and the vertices of their shapes, with the cluster of each."""
        from geocluster.shapes.hull import outline_places

        lonlat = require_lonlat(self.rows, purpose)
        if (shapes := self._shapes) is None:
            return lonlat, self.labels
        vertices, owner = outline_places(shapes)
        return np.vstack([lonlat, vertices]), np.concatenate([self.labels, self.labels[owner]])


def is_drawable(rows: Rows) -> bool:
    """Whether the rows are places, or numbers that can be scattered."""
    return rows.kind is Kind.NUMBERS or rows.lonlat is not None


def require_drawable(rows: Rows) -> None:
    """Refuse to draw categories or a bare matrix."""
    if not is_drawable(rows):
        raise InputError("These rows have no coordinates, so there is no map to draw.")


def require_lonlat(rows: Rows, purpose: str) -> Floats:
    """The rows' places, which `purpose` can't do without."""
    if rows.lonlat is None:
        raise InputError(
            f"{purpose.capitalize()} need places on the Earth, and these rows have none. "
            f"If they are projected coordinates, set {option('crs')}."
        )
    return rows.lonlat


def read_clip(clip: Any) -> Any:
    """`clip`, opened if it names a file."""
    is_unread = is_arrow_table(clip) or (is_path(clip) and not _is_word(clip))
    return read_frame(clip, "clip") if is_unread else clip


def _is_word(clip: Any) -> bool:
    return isinstance(clip, str) and clip.lower() in ("land", "data")


def read_frame(path: Any, keyword: str) -> Any:
    """The layer in the file given for the option `keyword`."""
    try:
        layer = open_layer(path)
        frame, features = layer.to_frame(), layer.contents().features
        if features is not None and features.spherical_edges:  # A frame's edges are always straight.
            return frame.set_geometry(list(shapes_on_world_map(features)), crs=4326)
        return frame
    except InputError as error:
        raise InputError(f"In {option(keyword)}: {error}") from None
