"""Write a result as a bundle."""

from pathlib import Path
from typing import Any

import pyarrow as pa
import shapely

from geocluster.coordinates.tables.columns import list_names, matching_columns
from geocluster.errors import InputError
from geocluster.keywords import PathName
from geocluster.layers import Layer, check_output
from geocluster.layers.column import Column
from geocluster.layers.contents import Contents, free_name
from geocluster.layers.readers.gdal_layers import calls
from geocluster.layers.readers.gdal_layers.geopackage import is_geopackage, opened
from geocluster.layers.writers.gdal_layers import geopackage
from geocluster.layers.writers.geometry import with_straight_edges
from geocluster.notices import notice
from geocluster.results.bundle.record import (
    AGGREGATIONS,
    CELLS,
    CLUSTERS,
    SHAPE_LAYERS,
    Record,
    stored_text,
    write_record,
)
from geocluster.results.bundle.recording import record_of, unnamed_columns
from geocluster.results.bundle.styles import LegendEntry, layer_style, write_styles
from geocluster.results.cluster_map import ClusterMap, is_drawable
from geocluster.results.spot_shapes import has_cells, numbered_cells
from geocluster.results.stats import aggregations
from geocluster.results.table import frame_layer
from geocluster.staging import locked

_LAYERS = (CLUSTERS, *SHAPE_LAYERS, CELLS)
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


def save_bundle(
    clusters: ClusterMap, rows: Layer, path: PathName, colors: Any, clip: Any, concave: bool | float
) -> None:
    """Write the layers, their styles and the record. The file's other layers are kept."""
    if clusters.outcome.totals is not None:
        raise InputError("A result from Dask holds only a sample of the rows, so it can't be a bundle.")
    path = check_bundle(path)
    unnamed = dict(unnamed_columns(clusters).values())
    rows = rows.with_columns({name: unnamed[name] for name in unnamed if name not in rows.column_names})
    layers = {CLUSTERS: with_straight_edges(rows.contents())}
    if clusters.outcome.n_clusters:
        frames = {"centers": clusters.centers}
        if clusters.rows.places is not None:
            frames["territories"] = clusters.territories("data" if clip is None else clip)
            frames["hulls"] = clusters.hulls(concave)
        layers |= {name: frame_layer(frame).contents() for name, frame in frames.items()}
    if has_cells(clusters.outcome):
        layers[CELLS] = frame_layer(numbered_cells(clusters.outcome)).contents()
    for contents in layers.values():
        geopackage.check(contents)
    palette = clusters.colors(colors) if is_drawable(clusters.rows) else None
    record = record_of(clusters, layers[CLUSTERS].features, palette)
    record.categories = [*filter(layers[CLUSTERS].is_category, layers[CLUSTERS].names)]
    record.location_columns = [*layers[CLUSTERS].location_columns]
    for name in layers.keys() - {CLUSTERS}:  # The user's own columns come last.
        columns, n_added = layers[name].names, len([*clusters.outcome.annotations.get(name, ())])
        record.layers[name] = columns[: len(columns) - n_added]
    _check_columns(record, clusters, layers[CLUSTERS])
    # The path is checked again under the lock, since another process may have written it meanwhile.
    with locked(path), geopackage.drafted(check_bundle(path)) as draft:
        # Layers left from an earlier bundle are emptied, so that nobody takes them for this one's.
        empty = Contents({"cluster": Column(pa.array([], pa.int64()))}, 0)
        stale = {name: empty for name in _LAYERS if name in draft.existing}
        written = {name: draft.put(name, contents) for name, contents in (stale | layers).items()}
        styles = {
            written[name]: _style(clusters, name, contents, palette)
            for name, contents in layers.items()
            if palette is not None and contents.features is not None
        }
        with geopackage.edited(draft.path) as database:
            write_styles(database, styles)
            write_record(database, record)


def _check_columns(record: Record, clusters: ClusterMap, contents: Contents) -> None:
    """Refuse a column that loading would lack or mistake for another, and tell of figures that it loses."""
    needed = [record.weight, *clusters.rows.layer.compared_columns, *clusters.outcome.method.columns_read()]
    for name in filter(None, needed):
        if not matching_columns(contents.names, name):
            raise InputError(f"The fit used {name!r}, so a bundle needs that column, and the layer lacks it.")
    for at, name in enumerate(names := contents.names):
        if name in (*needed, record.by, *record.stats) and free_name(name, names[:at]) != name:
            raise InputError(
                f"A GeoPackage can't tell {name!r} from a column in another letter case. Rename one."
            )
    for name, ways in clusters.outcome.stats.items():
        if any(way not in AGGREGATIONS for way in aggregations(ways)):
            notice(f"A bundle stores no function, so a loaded result lacks such figures for {name!r}.")


def _style(clusters: ClusterMap, role: str, contents: Contents, palette: list[str]) -> str:
    from geocluster.maps.style import center_size_pt, marker_diameter_pt

    outcome = clusters.outcome
    categories = [*map(LegendEntry, outcome.cluster_numbers.tolist(), outcome.titles, palette)]
    if role == CELLS or (role == CLUSTERS and clusters.totals.n_noise):
        categories.append(LegendEntry(-1, clusters.noise_name, palette[-1]))
    if role == CLUSTERS:  # Without this entry, QGIS would hide a row that is given a new number.
        categories.append(LegendEntry(None, "No cluster", palette[-1]))
    assert contents.features is not None
    is_points = contents.features.xy is not None
    dimensions = {0} if is_points else {*shapely.get_dimensions(contents.features.shapes).tolist()} - {-1}
    size_pt = marker_diameter_pt(len(contents)) if role == CLUSTERS else 1.4 * center_size_pt(len(contents))
    return layer_style(
        "territories" if role == CELLS else role,
        clusters.column if role == CLUSTERS else "cluster",
        categories,
        dimensions if role in (CLUSTERS, "centers") else {2},
        marker_mm=max(0.8, size_pt * _MM_PER_POINT),
        labelled_by=("cluster" if outcome.names is None else "name") if role == "centers" else None,
    )
