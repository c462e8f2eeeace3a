"""Cluster a folder of Parquet files with Dask, and write a folder like it."""

from collections.abc import Sequence
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from geocluster.arrays import Floats
from geocluster.clustering.cluster_map import read_frame
from geocluster.clustering.display import count, records
from geocluster.clustering.export import frame_layer
from geocluster.clustering.methods import make_estimator, read_method
from geocluster.clustering.outcome import METRES
from geocluster.clustering.output_folder import check_folder, staged_folder, write_manifest
from geocluster.clustering.rows import is_path
from geocluster.clustering.stored import name_columns
from geocluster.clustering.table import Table, table_frame
from geocluster.errors import InputError, missing_extra, option
from geocluster.geometry.crs import read_crs
from geocluster.geometry.ellipsoid import read_ellipsoid
from geocluster.layers import check_output, open_layer, write_layer
from geocluster.layers.contents import free_name
from geocluster.layers.parquet_folder import Locator, Piece, list_pieces
from geocluster.maps import Scene, check_map_path, save_map
from geocluster.notices import notice
from geocluster.staging import check_target

PathName = str | PathLike[str]

_CENTERS_FILE, _MAP_FILE = "_centers.geojson", "_map.png"  # Readers of Parquet folders skip such names.
_MAPPED_ROWS = 100_000
_DRAWING = ("title", "projection", "legend", "spokes", "size_by_weight", "basemap", "tiles", "dpi", "size")
_IN_MEMORY_ONLY = (
    *("by", "matrix", "columns", "layer", "encoding"),
    *("hulls", "territories", "draw_hulls", "draw_territories", "concave", "clip"),
)


def run_partitioned(
    source: PathName,
    *,
    output: PathName | None,
    scheduler: str = "local",
    dashboard: bool = False,
    workers: int | None = None,
    memory_limit: str | None = None,
    k: Any = None,
    method: str = "kmeans",
    weight: str | None = None,
    lat: str | None = None,
    lon: str | None = None,
    order: str | None = None,
    crs: Any = None,
    column: str = "cluster",
    centers: PathName | None = None,
    map_path: PathName | None = None,
    overwrite: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """Cluster `source` into the folder `output`, and return a summary that JSON can hold.

    `scheduler` is "local" or an address. The centres and a map of a sample go into the folder too, unless
    `centers` and `map_path` name other files. `options` go to the estimator and the map.
    """
    if not (find_spec("dask") and find_spec("distributed")):
        raise missing_extra("dask", option("scheduler"))
    from geocluster.clustering.dask_client import connect
    from geocluster.clustering.partitioned_tasks import PieceReader, fit_pieces, write_pieces

    drawing = {name: options.pop(name) for name in _DRAWING if name in options}
    if is_path(drawing.get("basemap")):
        drawing["basemap"] = read_frame(drawing["basemap"], "basemap")
    method, locator = read_method(method), Locator(lat, lon, order, read_crs(crs))
    model = _estimator(method, k, options, locator)
    source, folder = _full(source), _output_folder(output)
    files = [_full(centers or folder / _CENTERS_FILE), _full(map_path or folder / _MAP_FILE)]
    sites = [options[name] for name in ("fixed_centers", "init") if is_path(options.get(name))]
    _keep_apart(source, folder, files, [_full(path) for path in sites])
    check_folder(folder, overwrite=overwrite)

    pieces = list_pieces(source)
    if not (n_rows := sum(len(piece.rows) for piece in pieces)):
        raise InputError("The input has no rows.")
    names = _column_names(pieces, column)
    reader = PieceReader.like_first(pieces, locator, weight)

    def draw(sample: Floats, places: Floats, path: Path) -> None:
        title = f"A sample of {sample.shape[1]:,} of {n_rows:,} rows" if n_rows > _MAPPED_ROWS else None
        weights, geod = sample[2] if weight else None, read_ellipsoid(model.ellipsoid)
        scene = Scene(
            sample[:2].T, sample[3], places, weights, geod=geod, title=title, weight_name=weight or ""
        )
        save_map(scene, path, **drawing)

    with staged_folder(folder, overwrite=overwrite) as draft:
        centers_file, map_file = (draft / file.name if file.parent == folder else file for file in files)
        check_output(centers_file, overwrite=overwrite)
        check_target(check_map_path(map_file), overwrite=overwrite)
        if drawing and (some := reader.first_places(pieces)).size:
            # Only drawing tests these options, and a mistake in one mustn't cost a long fit.
            trial = np.vstack([some, np.zeros(some.shape[1])])
            draw(trial, some[:2, :1].T, draft.with_name(f"trial{map_file.suffix}"))
        with connect(scheduler, workers=workers, memory_limit=memory_limit, dashboard=dashboard):
            fit_pieces(model, pieces, reader)
            written = write_pieces(model, pieces, reader, names, draft, min(1, _MAPPED_ROWS / n_rows))
        places = model.cluster_centers_
        table = _cluster_table(written.sums, written.longest_m, places)
        if n_unlocated := n_rows - int(table["n"].sum()):
            notice(f"No location, and so no cluster, in {count(n_unlocated, 'row')}.")
        draw(written.sample, places, map_file)
        write_layer(frame_layer(table_frame(table, places)), centers_file)
        summary = {"method": method, "k": len(places), "rows": n_rows, "unlocated": n_unlocated, "noise": 0}
        summary |= {"column": names[0], "objective": model.inertia_, "clusters": records(table)}
        write_manifest(draft, summary)
    return summary


def _estimator(method: str, k: Any, options: dict[str, Any], locator: Locator) -> Any:
    from geocluster.algorithms.distributed import check_distributable

    refused = [option(name) for name in _IN_MEMORY_ONLY if options.get(name) is not None]
    if method not in ("kmeans", "kmedians"):
        refused.append(f"Method {method!r}")
    if options.get("metric", "geodesic") not in ("geodesic", "haversine"):
        refused.append(f"{option('metric')} {options['metric']!r}")
    if refused:
        raise InputError(f"{refused[-1]} can't be used with {option('scheduler')}.")
    sites = {
        name: _read_sites(options[name], name, locator)
        for name in ("fixed_centers", "init")
        if is_path(options.get(name)) and (name != "init" or "." in str(options[name]))
    }
    options = options | sites | {"order": "lonlat"}
    if k is None and options.get("fixed_centers") is not None:
        k = len(options["fixed_centers"])
    model = make_estimator(method, k, options)
    check_distributable(model)
    return model


def _read_sites(path: PathName, keyword: str, locator: Locator) -> Floats:
    """A layer that can speak for itself does. Only one that can't is read with the input's options."""
    try:
        return open_layer(path, order=locator.order).coordinates
    except InputError:
        try:
            return open_layer(path, **vars(locator)).coordinates
        except InputError as error:
            raise InputError(f"In {option(keyword)}: {error}") from None


def _full(path: PathName) -> Path:
    """Workers have another working folder."""
    return Path(path).expanduser().resolve()


def _output_folder(output: PathName | None) -> Path:
    if output is None or output == "-":
        raise InputError(f"With {option('scheduler')}, name a folder to write with {option('output')}.")
    if Path(output).suffix.lower() in (".csv", ".shp", ".gpkg", ".geojson", ".fgb", ".kml", ".xlsx", ".zip"):
        raise InputError(f"With {option('scheduler')} the output is a folder of Parquet files, not {output}.")
    return _full(output)


def _keep_apart(source: Path, folder: Path, files: list[Path], sites: list[Path]) -> None:
    """Nothing that is read may be written over, or be taken for input by the next run."""
    for read in (source, *sites):
        for written in (folder, *files):
            if read.is_relative_to(written) or written.is_relative_to(read):
                raise InputError(f"Can't write {written}: it overlaps the input {read}. Choose another name.")
    for file in files:
        if file.is_relative_to(folder) and not (file.parent == folder and file.name.startswith("_")):
            raise InputError(
                f"Readers of {folder} would take {file.name} for data. Write it elsewhere, or as "
                f"{folder / ('_' + file.name.lstrip('_'))}."
            )


def _column_names(pieces: Sequence[Piece], column: str) -> tuple[str, str]:
    """Names for the cluster and the distance that no file has, nor any `key=value` subfolder."""
    taken = {name for piece in pieces if piece.rows.start == 0 for name in piece.schema().names}
    taken |= {part.partition("=")[0] for piece in pieces for part in piece.name.parent.parts if "=" in part}
    names = name_columns(lambda name, ours: free_name(name, [*taken, *ours]), column, [METRES])
    return names[0], names[1]


def _cluster_table(sums: Floats, longest_m: Floats, places: Floats) -> Table:
    n, weight, total_m = sums
    return {
        "cluster": np.arange(len(n)),
        "n": n.astype(np.int64),
        "weight": weight,
        "mean_m": total_m / np.where(weight > 0, weight, np.nan),
        "max_m": np.where(n > 0, longest_m, np.nan),
        "lat": places[:, 1],
        "lon": places[:, 0],
    }
