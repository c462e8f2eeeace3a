"""Clusters on the ground: their polygons, and what their map shows."""

import re
from dataclasses import dataclass
from functools import cached_property
from math import isnan
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from geocluster.arrays import Floats, Ints
from geocluster.clustering.result.outcome import Outcome
from geocluster.clustering.result.stats import cluster_stats
from geocluster.clustering.result.table import Table, load_shares
from geocluster.clustering.result.totals import METRES, OWN_UNITS, Totals
from geocluster.clustering.rows import Rows
from geocluster.coordinates.inputs import is_arrow_table, is_path
from geocluster.coordinates.tables.columns import matching_columns
from geocluster.coordinates.world_map import shapes_on_world_map
from geocluster.costs.roads.extract import is_extract, require_extract
from geocluster.errors import InputError, concerning, option
from geocluster.layers import open_layer
from geocluster.layers.contents import free_name

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

    from geocluster.maps import Scene
    from geocluster.maps.streets import Streets
    from geocluster.shapes.areas import Regions


@dataclass(frozen=True, eq=False)
class ClusterMap:
    """`center_places` are the centres' (lon, lat)."""

    rows: Rows
    outcome: Outcome
    center_places: Floats | None
    totals: Totals
    table: Table

    @cached_property
    def noun(self) -> str:
        """What one cluster is called in this kind of job."""
        method = self.outcome.method
        if "goal" in method.options():
            return "site"
        if "min_samples" in method.options():
            return "hot spot"
        if method.is_contiguous() and method.attribute_names():
            return "region"
        return "territory" if method.uses_adjacency() else "cluster"

    @cached_property
    def loads(self) -> Floats:
        """Each row's weight, or NaN if that is unknown. The fit gave 0 to the rows that it couldn't take."""
        rows = self.rows
        if rows.weights is None:
            return np.ones(len(rows))
        is_known = rows.weight_name in rows.layer.column_names and not rows.complete.all()
        stated = rows.layer.numbers(str(rows.weight_name)) if is_known else np.full(len(rows), np.nan)
        return np.where(
            rows.complete, rows.weights, np.where((stated >= 0) & (stated < np.inf), stated, np.nan)
        )

    def hulls(self, concave: bool | float = False) -> "GeoDataFrame":
        """Each cluster's hull, which holds the whole of its lines and polygons."""
        from geocluster.shapes.hull import hull_regions

        places, labels = self._extent("hulls")
        return self._described(
            hull_regions(places[:, 0], places[:, 1], labels, self.outcome.earth.geod, concave), {}
        )

    def territories(self, clip: Any = None) -> "GeoDataFrame":
        """Each cluster's territory, with its load, its share of the mean, its pieces and its compactness."""
        from geocluster.shapes.territory import territory_regions

        rows, outcome, geod = self.rows, self.outcome, self.outcome.earth.geod
        places = np.where(outcome.fitted(rows.located)[:, None], require_places(rows, "territories"), np.nan)
        centers, clip = self.center_places, open_drawn(clip, "clip")
        assert centers is not None
        regions = territory_regions(
            places[:, 0], places[:, 1], outcome.labels, geod, centers, rows.shapes, clip
        )
        clusters = regions.cluster
        loads = {
            "n": self.totals.sizes,
            "weight": self.totals.weights,
            "share": load_shares(outcome, self.totals),
        }
        own = {name: values[clusters] for name, values in loads.items()} | regions.measures()
        if outcome.pieces is not None:
            # Islands and coasts cut a polygon up, but don't make a territory any less of one piece.
            own["pieces"] = outcome.pieces[clusters]
        return self._described(regions, own, lat=centers[clusters, 1], lon=centers[clusters, 0])

    def _described(self, regions: "Regions", first: Table, **last: Floats) -> "GeoDataFrame":
        """The polygons, with their clusters' numbers, groups, names and stats between `first` and `last`."""
        outcome = self.outcome
        told: Table = {} if outcome.names is None else {"name": np.array(outcome.names, dtype=object)}
        if outcome.by is not None:
            taken = ["cluster", "area_km2", "geometry", *first, *told, *last]
            told[free_name(outcome.by, taken)] = [*self.table.values()][1]
        if outcome.stats:
            told |= cluster_stats(outcome.stats, self.rows, outcome.labels, outcome.n_clusters)
        columns = {"cluster": outcome.cluster_numbers, **told}
        return regions.table(
            first | {name: values[regions.cluster] for name, values in columns.items()} | last
        )

    def scene(self, *, tooltips: bool = False, members: Ints | slice = slice(None)) -> "Scene":
        """What the functions of `geocluster.maps` draw."""
        from geocluster.maps import Scene

        rows, outcome, shapes = self.rows, self.outcome, self.rows.shapes
        require_drawable(rows)
        network = outcome.costs and outcome.costs.network
        return Scene(
            (rows.compared() if rows.places is None else rows.places)[members],
            outcome.labels[members],
            outcome.centers if self.center_places is None else self.center_places,
            weights=None if rows.weights is None else self.loads[members],
            shapes=None if shapes is None else shapes[members],
            geod=outcome.earth.geod,
            planar=rows.places is None,
            names=None if outcome.numbers is None and outcome.names is None else outcome.titles,
            weight_name=rows.weight_name or "Weight",
            existing=np.flatnonzero(outcome.is_existing),
            rejected=self.rejected_sites(),
            network=network and network.lines(),
            network_credit=network and network.credit,
            noise_name=self._noise_name(),
            noun=self.noun,
            center_kind=self._center_kind(),
            full_sizes=None if outcome.totals is None else outcome.totals.sizes,
            full_weights=None if outcome.totals is None else outcome.totals.weights,
            **(self._tooltips() if tooltips else {}),
        )

    def _center_kind(self) -> Literal["mean", "place", "unmarked"]:
        if self.noun == "site" or any(part.fit.center_rows is not None for part in self.outcome.parts):
            return "place"
        by_place = self.rows.compares_places or self.rows.compares_geometry or self.rows.places is None
        return "mean" if by_place and not self.outcome.method.attribute_names() else "unmarked"

    def _tooltips(self) -> dict[str, Any]:
        """The columns for tooltips. A page is shared, so unasked it has only what the fit made or used."""
        from geocluster.maps.labels import readable, readable_length

        rows, outcome, names = self.rows, self.outcome, self.rows.layer.column_names
        table, measures = rows.layer.to_frame().select_dtypes(exclude="geometry"), []
        own = "Cost" if outcome.costs else "Distance as fitted" if METRES in outcome.measures else "Distance"
        titles = {METRES: "Distance", OWN_UNITS: own}
        for name, values in outcome.measures.items():
            measures.append(free_name(titles.get(name, name.capitalize()), names))
            word = readable_length if name == METRES else readable
            table[measures[-1]] = [None if isnan(value) else word(value) for value in values.tolist()]
        used = [rows.weight_name, outcome.by, *rows.layer.compared_columns]
        used += [found for name in outcome.method.columns_read() for found in matching_columns(names, name)]
        return {"attributes": table, "tooltip_columns": measures + [name for name in used if name in names]}

    def colors(self, colors: Any = None) -> list[str]:
        """Each cluster's colour on the map, and last that of noise."""
        from geocluster.maps import cluster_colors

        return cluster_colors(self.scene(), self._wanted_colors(colors))

    def _wanted_colors(self, given: Any) -> Any:
        """The option `colors`, over any that a bundle kept. The map knows clusters only by their titles."""
        outcome = self.outcome
        if not hasattr(given, "items"):
            return outcome.colors if given is None else given
        titles = {} if outcome.numbers is None else dict(zip(outcome.numbers, outcome.titles, strict=True))
        kept = {} if outcome.colors is None else dict(zip(outcome.titles, outcome.colors, strict=True))
        return kept | {titles.get(key, key): color for key, color in given.items()}

    def rejected_sites(self) -> Floats | None:
        """The places of the candidates that no group chose, unless the candidates are the rows themselves."""
        candidates = [
            part.sites.candidates for part in self.outcome.parts if part.sites and part.sites.candidates
        ]
        if not candidates or (places := candidates[0].rows.places) is None:
            return None
        if self.rows.places is not None and np.array_equal(places, self.rows.places, equal_nan=True):
            return None
        offered = np.concatenate([each.members for each in candidates])
        chosen = [
            np.concatenate([each.members for each in part.sites.lists])[
                part.chosen_sites[part.sites.n_fixed :]
            ]
            for part in self.outcome.parts
            if part.sites
        ]
        return places[np.setdiff1d(offered, np.concatenate(chosen))]

    def _noise_name(self) -> str:
        if "missing values" in self.outcome.left_out:
            return "No cluster" if self.totals.n_noise else "No data"
        return "Noise" if self.outcome.parts[0].costs is None else "Out of reach"

    def options(self, *, concave: bool | float = False, clip: Any = None, **options: Any) -> dict[str, Any]:
        """Map options as `geocluster.maps` takes them: files opened, and polygons made to order."""
        if (colors := self._wanted_colors(options.get("colors"))) is not None:
            options["colors"] = colors
        if concave is not False:
            options["hulls"] = self.hulls(concave)
        wanted = options.get("territories") if clip is None else clip
        # Given a word, the map clips to the very coast that it draws, but takes left-out rows for noise.
        is_plain = wanted is True or _is_word(wanted)
        if (clip is not None and not is_plain) or (is_plain and self.outcome.left_out):
            options["territories"] = self.territories(None if wanted is True else wanted)
        elif clip is not None:
            options["territories"] = clip
        for name in ("hulls", "territories") if self.outcome.numbers is not None else ():
            if "cluster" in getattr(frame := options.get(name, ""), "columns", ()):  # Maps count from 0.
                positions = {number: at for at, number in enumerate(self.outcome.cluster_numbers)}
                options[name] = frame.assign(cluster=frame["cluster"].map(positions))
        return options | {
            name: open_drawn(options[name], name) for name in ("basemap", "extent") if name in options
        }

    def _extent(self, purpose: str) -> tuple[Floats, Ints]:
        """The rows' locations and the vertices of their shapes, with the cluster of each."""
        from geocluster.shapes.hull import outline_places

        places, labels = require_places(self.rows, purpose), self.outcome.labels
        if (shapes := self.rows.shapes) is None:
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
    """The value of the map option `keyword`, opened if it is a file or an Arrow table."""
    # An extension begins with a letter, which tells a file from a box's decimals and from "St. Lucia".
    is_place = keyword == "extent" and isinstance(given, str) and not re.search(r"\.[a-zA-Z]\w{2,}", given)
    if not (is_path(given) or is_arrow_table(given)) or (keyword == "clip" and _is_word(given)) or is_place:
        return given
    if keyword == "basemap" and is_extract(given):
        return _streets(given)
    with concerning(keyword):
        layer = open_layer(given)
    if layer.features is not None and layer.features.spherical_edges:  # A frame's edges are always straight.
        return layer.to_frame().set_geometry(list(shapes_on_world_map(layer.features)), crs=4326)
    return layer.to_frame()


def _streets(extract: Any) -> "Streets":
    from geocluster.costs.roads.scenery import read_scenery
    from geocluster.maps.streets import Streets

    def read(*wanted: Any) -> dict[str, np.ndarray]:
        with concerning("basemap"):
            return read_scenery(extract, *wanted)

    with concerning("basemap"):
        require_extract(extract)
    return Streets(read)


def _is_word(clip: Any) -> bool:
    return isinstance(clip, str) and clip.lower() in ("land", "countries", "data")
