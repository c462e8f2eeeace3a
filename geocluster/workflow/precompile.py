"""Small made-up jobs that between them reach every kernel, and so compile it ahead of time."""

import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import geopandas
import numpy as np
import shapely

from geocluster.algorithms.distributed.sums import sum_points
from geocluster.algorithms.scores.silhouette import silhouette_score
from geocluster.arrays import Floats
from geocluster.geometry.metrics import earth_space
from geocluster.workflow.entry import cluster

_SIDE = 12
_SPACING_DEG = 0.01
_MANY_ROWS = 70_000  # Methods turn to their summaries and shortlists on this many.


def precompile(announce: Callable[[str], object]) -> None:
    """Run the jobs of each topic, once its name has been announced."""
    with TemporaryDirectory() as folder, _quietly():
        for topic, jobs in _jobs(Path(folder)).items():
            announce(topic)
            for job in jobs:
                job()


def _jobs(folder: Path) -> dict[str, list[Callable[[], object]]]:
    points, polygons, roads = _town()
    on_points, on_polygons = partial(partial, cluster, points), partial(partial, cluster, polygons)
    many = np.random.default_rng(0).normal(0, 0.1, (_MANY_ROWS, 2))
    on_many = partial(partial, cluster, many, order="lonlat")
    places = points.get_coordinates().to_numpy()
    table = np.linalg.norm(places[:, None] - places, axis=2)
    sites = partial(on_points, method="sites", candidates=points[::5])
    attributes = ["income", "age"]
    crowd = geopandas.GeoDataFrame(many**2, columns=attributes, geometry=shapely.points(many), crs=4326)
    return {
        "k-means, k-medians and fuzzy clusters": [
            on_many(3),
            on_points(3, method="kmedians"),
            on_points(3, method="fuzzy"),
            on_points("auto"),
            on_points(3, metric="euclidean"),
            partial(_sum_partition, places),
            lambda: silhouette_score(points, points.index % 3),
        ],
        "attributes": [
            partial(cluster, crowd, 3, attributes=attributes),
            on_points(3, method="kmedians", attributes=attributes),
        ],
        "k-medoids": [
            on_points(3, method="kmedoids"),
            on_many(3, method="kmedoids"),
            on_points(3, method="kmedoids", matrix=table),
            on_points(3, method="kmedoids", matrix=table.astype(np.float32)),
        ],
        "density and spectral methods": [
            on_points(method="dbscan", eps="2km"),
            on_points(method="dbscan", eps="2km", time="when", eps_time="30d"),
            on_polygons(method="dbscan", eps="1m", between="edges"),
            on_points(method="stops", time="when"),
            on_points(method="hdbscan"),
            on_points(method="hdbscan", matrix=table),
            partial(cluster, many[:1000], order="lonlat", method="hdbscan", min_cluster_size=400),
            on_points(method="dbscan", eps=0.02, metric="cityblock"),
            on_points(3, method="spectral"),
            on_points(3, method="spectral", graph="radius", radius="3km"),
        ],
        "hot spots": [
            on_points(method="hotspots", value="income"),
            on_points(method="scan", cases="age", population="people"),
            on_points(method="scan", cases=100 * points.age, population="people"),
        ],
        "limits": [
            on_points(4, max_size=40),
            on_points(4, weight="people", balanced=True, contiguous=False),
            on_points(4, capacities={"people": 2500, "age": 2500}),
            on_points(max_radius="3km"),
            on_points(20, method="kmedians", max_radius="3km"),
            on_points(max_radius="3km", max_size=20),
        ],
        "contiguity and regions": [
            on_points(4, balanced=True),
            on_polygons(4, weight="people", balanced=0.05, contiguous=True),
            on_polygons(4, method="regions", attributes=attributes),
            on_polygons(method="regions", min_size=20, attributes=attributes),
        ],
        "sites": [
            sites(4),
            sites(4, goal="coverage", radius="3km"),
            sites(4, goal="farthest"),
            sites(4, weight="people", max_weight=2200),
            on_points(9, method="sites", weight="people", max_weight=1.03 * points.people.sum() / 9),
            sites(max_radius="3km"),
            sites(4, matrix=table[:, ::5]),
        ],
        "networks": [
            sites(4, network=roads),
            sites(4, network=roads, goal="coverage", radius="3km"),
            on_points(3, method="kmedoids", network=roads),
            on_points(method="dbscan", eps="2km", network=roads),
        ],
        "shapes and files": [partial(_write_and_read, layer, folder) for layer in (points, polygons, roads)],
    }


def _town() -> tuple[geopandas.GeoDataFrame, geopandas.GeoDataFrame, geopandas.GeoDataFrame]:
    """Homes on a grid of streets, as points and as blocks, and the streets."""
    rng = np.random.default_rng(0)
    west, south = _SPACING_DEG * (1 + np.indices((_SIDE, _SIDE)).reshape(2, -1))
    blocks = shapely.box(west, south, west + _SPACING_DEG, south + _SPACING_DEG)
    homes = shapely.points(np.column_stack([west, south]) + rng.uniform(0, _SPACING_DEG, (len(west), 2)))
    when = np.datetime64("2020-01-01", "s") + rng.integers(10**7, size=len(west))
    columns = {"when": when, **{name: rng.uniform(1, 100, len(west)) for name in ("people", "income", "age")}}
    layer = partial(geopandas.GeoDataFrame, crs=4326)
    return (
        layer(columns, geometry=homes),
        layer(columns, geometry=blocks),
        layer(geometry=shapely.boundary(blocks)),
    )


def _sum_partition(places: Floats) -> None:
    """Do what a Dask worker does, which needs no Dask."""
    space = earth_space("geodesic", "WGS84")
    points = space.embed(*places.T)
    sum_points(space, points[:, :3].copy(), 2, points, np.ones(len(places)))


def _write_and_read(layer: geopandas.GeoDataFrame, folder: Path) -> None:
    result = cluster(layer, 3)
    cluster(layer.to_crs(3857), 3)
    result.hulls()
    result.territories()
    for ending in ("geojson", "kml", "csv", "gpkg", "shp", "parquet"):
        result.save(path := folder / f"{layer.geom_type[0]}.{ending}")
        cluster(path, 3)


@contextmanager
def _quietly() -> Iterator[None]:
    """Notices about made-up data would only puzzle."""
    logger = logging.getLogger("geocluster")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)
