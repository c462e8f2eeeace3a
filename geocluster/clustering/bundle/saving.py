"""Write a result as a bundle."""

import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import shapely

from geocluster.clustering.bundle.record import AGGREGATIONS, CLUSTERS, Record, stored_text, write_record
from geocluster.clustering.bundle.recording import aggregation_words, record_of, unnamed_columns
from geocluster.clustering.bundle.restoring import restore
from geocluster.clustering.bundle.styles import Category, layer_style, write_styles
from geocluster.clustering.result.cluster_map import is_drawable
from geocluster.clustering.result.result import ClusterResult
from geocluster.clustering.result.table import frame_layer
from geocluster.coordinates.tables.columns import list_names
from geocluster.errors import InputError
from geocluster.keywords import PathName
from geocluster.layers import Layer, check_output
from geocluster.layers.column import Column
from geocluster.layers.contents import Contents, free_name
from geocluster.layers.edits import is_unedited
from geocluster.layers.readers.gdal_layers import calls
from geocluster.layers.readers.gdal_layers.geopackage import is_geopackage, opened
from geocluster.layers.writers.gdal_layers import geopackage
from geocluster.layers.writers.geometry import with_straight_edges
from geocluster.notices import notice

_LAYERS = (CLUSTERS, "centers", "territories", "hulls")
_MM_PER_POINT = 25.4 / 72


def check_bundle(path: PathName, *, overwrite: bool = True) -> Path:
    """Refuse a path that can't be a bundle, and a GeoPackage whose own layers a bundle would replace."""
    if (path := Path(path).expanduser()).suffix.lower() != ".gpkg":
        raise InputError(f"A bundle is a GeoPackage, so its name ends in .gpkg; got {path.name}.")
    check_output(path, overwrite=overwrite)
    if path.exists() and is_geopackage(path) and stored_text(path) is None:
        with opened(path) as readable:
            if own := [name for name in calls.list_layers(readable) if name.casefold() in _LAYERS]:
                raise InputError(
                    f"{path.name} is no bundle, and one would replace its {list_names(own)}. "
                    "Choose another name."
                )
    return path


def follow_edits(result: ClusterResult) -> tuple[ClusterResult, Layer]:
    """The result for the rows of `result.layer` as they are now, and those rows with their own types."""
    layer, added = result._rows.layer, dict(unnamed_columns(result).values())
    if result._outcome.totals is not None:
        raise InputError("A result from Dask holds only a sample of the rows, so it can't be a bundle.")
    if "layer" not in vars(result) or is_unedited(layer.to_frame(), result.layer):
        return result, layer.with_columns(added)
    before, after = layer.contents(), layer.with_edits(result.layer).contents()
    if added and not (len(before) == len(after) and _geometry(before) == _geometry(after)):
        raise InputError(
            "The weights or times were given as values, and no longer line up with the layer's rows. "
            "Give them as a column to edit the rows too."
        )
    record = record_of(result, layer.features, result._outcome.colors and [*result._outcome.colors, ""])
    followed = restore(result.layer.assign(**added), record)
    outcome = replace(followed._outcome, stats=result._outcome.stats, costs=result._outcome.costs)
    followed = ClusterResult(followed._rows, outcome, followed._stored)
    return followed, layer.with_edits(followed._rows.layer.to_frame())


def save_bundle(result: ClusterResult, path: PathName, colors: Any, clip: Any, concave: bool | float) -> None:
    """Write the layers, their styles and the record. The file's other layers are kept."""
    path = check_bundle(path)
    result, rows = follow_edits(result)
    layers = {CLUSTERS: with_straight_edges(rows.contents())}
    if result.n_clusters:
        frames = {"centers": result.centers}
        if result._rows.places is not None:
            frames["territories"] = result.territories("data" if clip is None else clip)
            frames["hulls"] = result.hulls(concave)
        layers |= {name: frame_layer(frame).contents() for name, frame in frames.items()}
    for contents in layers.values():
        geopackage.check(contents)
    palette = result._map.colors(colors) if is_drawable(result._rows) else None
    record = record_of(result, layers[CLUSTERS].features, palette)
    _check_columns(record, result, layers[CLUSTERS])
    with geopackage.drafted(path) as draft:
        # A layer that an earlier bundle had and this one lacks would be taken for this one's.
        empty = Contents({"cluster": Column(pa.array([], pa.int64()))}, 0)
        stale = {name: empty for name in _LAYERS if name in draft.existing}
        written = {name: draft.put(name, contents) for name, contents in (stale | layers).items()}
        styles = {
            written[name]: _style(result, name, contents, palette)
            for name, contents in layers.items()
            if palette is not None and contents.features is not None
        }
        try:
            with closing(sqlite3.connect(draft.path)) as database, database:
                database.execute("PRAGMA synchronous = OFF")  # The draft is flushed once it is whole.
                write_styles(database, styles)
                write_record(database, record)
        except sqlite3.Error as error:
            raise OSError(f"{error}. The disk may be full") from error


def _geometry(contents: Contents) -> pa.Array | None:
    return None if contents.features is None else contents.features.wkb


def _check_columns(record: Record, result: ClusterResult, contents: Contents) -> None:
    """Refuse a column that loading would mistake for another, and tell of figures that it would lack."""
    used = [record["weight"], record["by"], *record["compared"], *record["stats"]]
    for at, name in enumerate(names := contents.names):
        if name in (*used, *result._outcome.method.columns_read()) and free_name(name, names[:at]) != name:
            raise InputError(
                f"A GeoPackage can't tell {name!r} from a column in another letter case. Rename one."
            )
    for name, ways in result._outcome.stats.items():
        if set(aggregation_words(ways)) - set(AGGREGATIONS):
            notice(f"A bundle stores no function, so a loaded result lacks such figures for {name!r}.")


def _style(result: ClusterResult, role: str, contents: Contents, palette: list[str]) -> str:
    from geocluster.maps.style import center_size_pt, marker_diameter_pt

    outcome = result._outcome
    categories = [*map(Category, outcome.cluster_numbers.tolist(), outcome.titles, palette)]
    if role == CLUSTERS and result._totals.n_noise:
        categories.append(Category(-1, result.scene.noise_name, palette[-1]))
    if role == CLUSTERS:  # Without this entry, QGIS would hide a row that is given a new number.
        categories.append(Category(None, "No cluster", palette[-1]))
    assert contents.features is not None
    is_points = contents.features.xy is not None
    dimensions = {0} if is_points else {*shapely.get_dimensions(contents.features.shapes).tolist()} - {-1}
    size_pt = marker_diameter_pt(len(contents)) if role == CLUSTERS else 1.4 * center_size_pt(len(contents))
    return layer_style(
        role,
        result.column if role == CLUSTERS else "cluster",
        categories,
        dimensions if role in (CLUSTERS, "centers") else {2},
        marker_mm=max(0.8, size_pt * _MM_PER_POINT),
        labelled_by=("cluster" if outcome.names is None else "name") if role == "centers" else None,
    )
