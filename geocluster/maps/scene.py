"""What a map shows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, cast

import numpy as np
import pandas as pd
import shapely
from pyproj import Geod

from geocluster.arrays import Bools, Floats, Ints
from geocluster.errors import InputError
from geocluster.maps.labels import in_full, readable
from geocluster.maps.themes import Overlay, Shading, Variable
from geocluster.shapes.hull import as_lonlat
from geocluster.sphere.parts import Geometries
from geocluster.words import Words, capitalized

EXISTING, REJECTED, NETWORK = "Existing site", "Site not chosen", "Network"

_EARTH_RADIUS_M = 6_378_137.0


@dataclass(frozen=True, eq=False)
class Scene:
    """Clustered points, as plain arrays.

    Attributes:
        coordinates: (n, 2) longitudes and latitudes; NaN, or off the globe, where a row has no location.
        labels: each row's cluster, from 0; negative for noise.
        centers: (k, 2); row i is the centre of cluster i, or NaN if it has none.
        weights: each row's weight, for the legend's totals and ``size_by_weight``.
        shapes: each row's line or polygon in EPSG:4326, drawn in place of its point.
        geod: the ellipsoid that distances are measured on.
        planar: the data isn't geographic, and its first two columns are drawn as an ordinary scatter.
        attributes: columns for the interactive map's tooltips, a row for each point.
        title: the title, unless the `title` option gives another.
        names: what to call each cluster, if not by its number.
        weight_name: what the weights measure, for the legend.
        tooltip_columns: which of the `attributes` go into the page unasked; by default all of them.
        existing: the clusters whose centres are sites that were already open.
        rejected: (m, 2) candidate sites that weren't chosen.
        network: the roads that costs were measured along, as lines in EPSG:4326.
        noise_name: what the legend calls rows with no cluster, such as "Out of reach".
        noun: what kind of thing one cluster is, such as "territory".
        words: what the reader calls rows, clusters and columns; by default points or features, and `noun`.
        center_kind: "mean" for a centre that is worked out; "place" for a real one, such as a site; and
            "unmarked" where position doesn't make the clusters, so that a cross would mislead.
        full_sizes, full_weights: each cluster's totals, if the rows are only a sample.
        network_credit: whom the network's licence asks a map to name.
        shading: the rows' classes and colours, if not those of their clusters. `color_by` overrides it.
        sizing: what sizes the rows' markers or the centres. `size_by` overrides it.
        overlays: further shapes, such as tracks or service areas.
        hides_rows: the overlays stand for the rows, which are drawn only if an option needs them.
        tagged: the only clusters that a picture labels.
        id_column: which of the `attributes` names each row. A page can be searched by it.
        site_attributes: a row for each centre and then for each of the `rejected`.
        site_name_columns: which of the `site_attributes` name a site. Only those go into the page unasked.
    """

    coordinates: Floats
    labels: Ints
    centers: Floats
    weights: Floats | None = None
    shapes: Geometries | None = None
    geod: Geod = field(default_factory=lambda: Geod(ellps="WGS84"))
    planar: bool = False
    attributes: pd.DataFrame | None = None
    title: str | None = None
    names: Sequence[str] | None = None
    weight_name: str = "Weight"
    tooltip_columns: Sequence[str] | None = None
    existing: Sequence[int] | Ints = ()
    rejected: Floats | None = None
    network: Geometries | None = None
    noise_name: str = "Noise"
    noun: str = "cluster"
    center_kind: Literal["mean", "place", "unmarked"] = "mean"
    full_sizes: Ints | None = None
    full_weights: Floats | None = None
    network_credit: str | None = None
    words: Words = field(default=cast(Words, None))
    shading: Shading | None = None
    sizing: Variable | None = None
    overlays: Sequence[Overlay] = ()
    hides_rows: bool = False
    tagged: Ints | None = None
    id_column: str | None = None
    site_attributes: pd.DataFrame | None = None
    site_name_columns: Sequence[str] = ()

    def __post_init__(self) -> None:
        coordinates, labels = self.as_pairs(self.coordinates), np.asarray(self.labels, dtype=np.int64)
        centers = self.as_pairs(self.centers)
        absent = np.full((max(0, labels.max(initial=-1) + 1 - len(centers)), 2), np.nan)
        tidy = {"coordinates": coordinates, "labels": labels, "centers": np.vstack([centers, absent])}
        if self.weights is not None:
            tidy["weights"] = np.asarray(self.weights, dtype=np.float64)
        if self.rejected is not None:
            rejected = self.as_pairs(self.rejected)
            tidy["rejected"] = rejected[np.isfinite(rejected).all(axis=1)]
        for name in ("shapes", "network"):
            if getattr(self, name) is not None:
                tidy[name] = np.asarray(getattr(self, name), dtype=object)
        words = self.words or Words.of(
            None, "point" if self.shapes is None or self.planar else "feature", self.noun
        )
        for name, value in (tidy | {"words": words}).items():
            object.__setattr__(self, name, value)
        for name in ("labels", "weights", "shapes", "attributes"):
            column = getattr(self, name)
            if column is not None and len(column) != len(coordinates):
                raise InputError(f"There are {len(coordinates):,} points but {len(column):,} {name}.")
        if not len(self.located):
            raise InputError("No row has a location, so there is nothing to map.")

    def as_pairs(self, rows: Floats) -> Floats:
        """The two columns that are drawn. Data with one column lies along the x axis."""
        rows = np.asarray(rows, dtype=np.float64)
        if not rows.size:
            return np.empty((0, 2))
        x, y = rows[:, 0], rows[:, 1] if rows.shape[1] > 1 else np.zeros(len(rows))
        return np.column_stack([x, y]) if self.planar else as_lonlat(x, y)

    @cached_property
    def located(self) -> Ints:
        """The rows that have a location."""
        return np.flatnonzero(np.isfinite(self.coordinates[:, 0] + self.coordinates[:, 1]))

    @cached_property
    def clustered(self) -> Ints:
        """The rows that have a location and a cluster."""
        return self.located[self.labels[self.located] >= 0]

    @cached_property
    def centered(self) -> Ints:
        """The clusters that have a centre."""
        return np.flatnonzero(np.isfinite(self.centers).all(axis=1))

    @property
    def is_at_place(self) -> Bools:
        """Which of the `centered` clusters have a real place as their centre."""
        return np.isin(self.centered, self.existing) | (self.center_kind == "place")

    @property
    def is_marked(self) -> Bools:
        """Which of the `centered` clusters have their centre drawn."""
        return self.is_at_place | (self.center_kind == "mean")

    @cached_property
    def sizes(self) -> Ints:
        """How many located rows each cluster has."""
        return np.bincount(self.labels[self.clustered], minlength=len(self.centers))

    @property
    def present(self) -> Ints:
        """The clusters that have a located row or a centre."""
        return np.flatnonzero(self.sizes + np.isfinite(self.centers[:, 0]))

    @property
    def n_noise(self) -> int:
        """How many located rows are in no cluster."""
        return len(self.located) - int(self.sizes.sum())

    @property
    def on_earth(self) -> bool:
        """Whether the Earth's coasts belong under these points."""
        return not self.planar and abs(self.geod.a / _EARTH_RADIUS_M - 1) < 0.01

    def name(self, cluster: int | np.integer) -> str:
        """What the map calls a cluster."""
        return str(cluster if self.names is None else self.names[int(cluster)])

    @cached_property
    def totals(self) -> Floats | Ints:
        """The weight of each cluster, or its size if there are no weights. The last entry is for noise."""
        weights = None if self.weights is None else np.nan_to_num(self.weights[self.located])
        totals = np.bincount(self.labels[self.located].clip(-1) + 1, weights, len(self.centers) + 1)
        full = self.full_sizes if weights is None else self.full_weights
        return np.append(totals[1:] if full is None else full, totals[0])

    @cached_property
    def is_choropleth(self) -> bool:
        """Whether the clustered rows are all polygons, so that their territories need only outlines."""
        return self.shapes is not None and bool((shapely.area(self.shapes[self.clustered]) > 0).all())

    @property
    def row_noun(self) -> str:
        """What the rows are called."""
        return self.words.row.many

    def legend_title(self, *, listed: bool = True, has_totals: bool = True) -> str:
        """The legend's heading: what is listed and what its totals measure, or else how many there are."""
        words, n_clusters = self.words, len(self.present)
        if listed and n_clusters:
            measure = self.row_noun if self.weights is None else words.column(self.weight_name)
            return capitalized(words.cluster.one) + f" ({measure})" * has_totals
        n_rows = int((self.sizes if self.full_sizes is None else self.full_sizes).sum())
        rows = f" {'for' if self.noun == 'site' else 'of'} {words.row.count(n_rows)}"
        return capitalized(words.cluster.count(n_clusters)) + rows * bool(n_clusters and has_totals)

    def legend_text(
        self, cluster: int | np.integer, *, has_total: bool = True, is_exact: bool = False
    ) -> str:
        """A cluster's name and total, as in "North (1.2M)". The cluster -1 is noise."""
        total = (in_full if is_exact or self.weights is None else readable)(self.totals[cluster])
        # Rows with no cluster may have no weight either, and a total of 0 would say that there are none.
        if cluster < 0 and self.weights is not None and not self.totals[cluster]:
            total = self.words.row.count(self.n_noise)
        return (self.noise_name if cluster < 0 else self.name(cluster)) + f" ({total})" * has_total

    @property
    def center_groups(self) -> list[tuple[str, Ints]]:
        """The kinds of centre that the legend tells apart, and the positions in `centered` of each."""
        is_existing = np.isin(self.centered, self.existing)
        is_chosen = self.rejected is not None or self.noun == "site"
        name = "New site" if is_existing.any() else "Chosen site" if is_chosen else "Centre"
        groups = [
            (name, np.flatnonzero(self.is_marked & ~is_existing)),
            (EXISTING, np.flatnonzero(is_existing)),
        ]
        return [group for group in groups if len(group[1])]
