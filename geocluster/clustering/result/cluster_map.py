"""Clusters on the ground: their polygons, and what their map shows."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from geocluster.arrays import Floats, Ints
from geocluster.clustering.result.outcome import Outcome
from geocluster.clustering.rows import Rows
from geocluster.coordinates.features import Features
from geocluster.coordinates.inputs import is_arrow_table, is_path
from geocluster.coordinates.world_map import shapes_on_world_map
from geocluster.errors import InputError, concerning, option
from geocluster.layers import open_layer

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

    from geocluster.maps import Scene


@dataclass(frozen=True, eq=False)
class ClusterMap:
    """`center_places` are the centres' (lon, lat). `measure_names` are the stored columns of distances."""

    rows: Rows
    outcome: Outcome
    center_places: Floats | None
    measure_names: list[str]

    def hulls(self, concave: bool | float = False) -> "GeoDataFrame":
        """Each cluster's hull, which holds the whole of its lines and polygons."""
        from geocluster.shapes import hulls

        places, labels = self._extent("hulls")
        return hulls(places[:, 0], places[:, 1], labels, geod=self.outcome.earth.geod, concave=concave)

    def territories(self, clip: Any = None) -> "GeoDataFrame":
        """The region nearest to each centre."""
        from geocluster.shapes import territories

        places, _ = self._extent("territories")
        assert self.center_places is not None
        geod, around = self.outcome.earth.geod, (places[:, 0], places[:, 1])
        return territories(*self.center_places.T, geod=geod, clip=open_drawn(clip, "clip"), around=around)

    def scene(self, *, tooltips: bool = False, members: Ints | slice = slice(None)) -> "Scene":
        """What the functions of `geocluster.maps` draw."""
        from geocluster.maps import Scene

        rows, outcome, shapes = self.rows, self.outcome, self._shapes
        require_drawable(rows)
        # A page is made to be shared, so it shows only the columns that the fit made or used.
        used = [*self.measure_names, rows.weight_name, outcome.by, *rows.layer.compared_columns]
        return Scene(
            (rows.compared() if rows.places is None else rows.places)[members],
            outcome.labels[members],
            outcome.centers if self.center_places is None else self.center_places,
            weights=None if rows.weights is None else rows.weights[members],
            shapes=None if shapes is None else shapes[members],
            geod=outcome.earth.geod,
            planar=rows.places is None,
            attributes=rows.layer.to_frame().select_dtypes(exclude="geometry") if tooltips else None,
            tooltip_columns=[name for name in used if name in rows.layer.column_names] if tooltips else None,
            names=None if outcome.numbers is None else [str(number) for number in outcome.numbers],
            weight_name=rows.weight_name or "Weight",
        )

    def options(self, *, concave: bool | float = False, clip: Any = None, **options: Any) -> dict[str, Any]:
        """Map options as `geocluster.maps` takes them: files opened, and polygons made to order."""
        if concave is not False:
            options["hulls"] = self.hulls(concave)
        if clip is not None:
            # Given "land", the map clips to the very coast that it draws.
            options["territories"] = clip if _is_word(clip) else self.territories(clip)
        if "basemap" in options:
            options["basemap"] = open_drawn(options["basemap"], "basemap")
        return options

    @cached_property
    def _shapes(self) -> Any:
        """The rows' lines and polygons in EPSG:4326. A row with no location has none, whatever it holds."""
        features = None if self.rows.places is None else self.rows.layer.features
        if features is None or features.xy is not None:
            return None
        shapes = np.where(self.rows.located, features.placed_only().shapes, np.array(None))
        return shapes_on_world_map(
            Features(features.crs, shapes=shapes, spherical_edges=features.spherical_edges)
        )

    def _extent(self, purpose: str) -> tuple[Floats, Ints]:
        """The rows' locations and the vertices of their shapes, with the cluster of each."""
        from geocluster.shapes.hull import outline_places

        places, labels = require_places(self.rows, purpose), self.outcome.labels
        if (shapes := self._shapes) is None:
            return places, labels
        vertices, owners = outline_places(shapes)
        return np.vstack([places, vertices]), np.concatenate([labels, labels[owners]])


def is_drawable(rows: Rows) -> bool:
    """Whether the rows are places, or numbers that can be scattered."""
    return rows.compares_numbers or rows.places is not None


def require_drawable(rows: Rows) -> None:
    """Refuse to draw categories or a bare matrix."""
    if not is_drawable(rows):
        raise InputError("These rows have no coordinates, so there is no map to draw.")


def require_places(rows: Rows, purpose: str) -> Floats:
    """The rows' places, which `purpose` can't do without."""
    if rows.places is None:
        raise InputError(
            f"{purpose.capitalize()} need places on the Earth, and these rows have none. "
            f"If they are projected coordinates, set {option('crs')}."
        )
    return rows.places


def open_drawn(given: Any, keyword: str) -> Any:
    """The value of the map option `keyword`, as a frame if it is a file or an Arrow table."""
    if not (is_path(given) or is_arrow_table(given)) or (keyword == "clip" and _is_word(given)):
        return given
    with concerning(keyword):
        layer = open_layer(given)
    if layer.features is not None and layer.features.spherical_edges:  # A frame's edges are always straight.
        return layer.to_frame().set_geometry(list(shapes_on_world_map(layer.features)), crs=4326)
    return layer.to_frame()


def _is_word(clip: Any) -> bool:
    return isinstance(clip, str) and clip.lower() in ("land", "data")
