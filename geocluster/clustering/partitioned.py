"""Cluster a folder of Parquet files with Dask, and write a folder like it."""

from os import PathLike
from typing import Any


def run_partitioned(
    source: str | PathLike[str],
    *,
    output: str | PathLike[str] | None,
    scheduler: str = "local",
    dashboard: bool = False,
    workers: int | None = None,
    memory_limit: str | None = None,
    k: Any = None,
    method: str = "kmeans",
    weight: str | None = None,
    lat: str | None = None,
    lon: str | None = None,
    crs: Any = None,
    column: str = "cluster",
    centers: str | PathLike[str] | None = None,
    map_path: str | PathLike[str] | None = None,
    overwrite: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """Cluster `source` into the folder `output`, and return a summary that JSON can hold."""
    raise NotImplementedError
