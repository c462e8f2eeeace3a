"""Read and fit a folder of Parquet files with Dask, and write a folder like it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import dask
import numpy as np

from geocluster.algorithms.distributed.fit import fit_partitions
from geocluster.algorithms.distributed.passes import label_columns
from geocluster.algorithms.estimator import Fit
from geocluster.algorithms.job import Job
from geocluster.algorithms.sample import Sample
from geocluster.arrays import Floats
from geocluster.columns.no_data import Extremes, codes_in, named_codes
from geocluster.coordinates.crs import read_crs
from geocluster.coordinates.inputs import is_path
from geocluster.coordinates.survey import Survey
from geocluster.errors import InputError, option, prefixed
from geocluster.geometry.metrics import earth_space
from geocluster.inputs.layer_rows import LayerRows
from geocluster.inputs.sites import Sites
from geocluster.layers import check_output, open_layer
from geocluster.layers.contents import free_name
from geocluster.layers.parquet_folder import Locator, Piece, list_pieces
from geocluster.maps import check_map_path
from geocluster.maps.series import series_columns
from geocluster.methods.centers import Iterative, KMeansMethod
from geocluster.notices import notice, progress_bar
from geocluster.results.display import count
from geocluster.results.outcome import Outcome, Part
from geocluster.results.result import ClusterResult
from geocluster.results.stored import name_columns
from geocluster.results.totals import METRES
from geocluster.staging import check_target
from geocluster.workflow.export import Export, run
from geocluster.workflow.fitting import Batch, fit_task
from geocluster.workflow.on_dask.client import connect
from geocluster.workflow.on_dask.folder import check_folder, plan_paths, staged_folder, write_manifest
from geocluster.workflow.on_dask.pieces import PiecePartitions, PieceReader, first_rows, for_each_piece
from geocluster.workflow.task import Request, Task

_MAPPED_ROWS = 100_000


def run_on_dask(
    source: str, request: Request, export: Export, *, overwrite: bool, **cluster: Any
) -> ClusterResult:
    """`run`, with a folder as the output. The result holds a sample of the rows, and the totals of all."""
    _refuse_what_needs_memory(request, export)
    options = request.method.options()
    inputs = [source, *(options[name] for name in ("fixed_centers", "init") if is_path(options.get(name)))]
    folder, files = plan_paths(export.paths, inputs)
    check_folder(folder, overwrite=overwrite)
    pieces = list_pieces(Path(source).expanduser().resolve())  # Workers have another working folder.
    if not (n_rows := sum(len(piece.rows) for piece in pieces)):
        raise InputError("The input has no rows.")
    with staged_folder(folder, overwrite=overwrite) as draft:
        paths = {
            name: str(draft / file.name if file.parent == folder else file) for name, file in files.items()
        }
        check_output(paths["centers"], overwrite=overwrite)
        check_target(check_map_path(paths["map"]), overwrite=overwrite)
        steps = _Steps(pieces, draft, export.drawing, files["map"].suffix, min(1, _MAPPED_ROWS / n_rows))
        title = {"title": f"A sample of the {n_rows:,} rows"} if n_rows > _MAPPED_ROWS else {}
        with connect(**cluster):
            export = replace(export, paths=paths, drawing=title | export.drawing)
            result = run(source, request, export, steps.read, steps.fit)
        write_manifest(draft, dict(result.summary()))
    return result


def _refuse_what_needs_memory(request: Request, export: Export) -> None:
    method = request.method
    given = {**request.reading, **export.paths, **export.drawing, **request.costing, "by": request.by}
    given["metric"] = None if method.metric in ("geodesic", "haversine") else method.metric
    given |= {"names": request.presentation.names, "stats": request.presentation.stats}
    given["output_layer"] = export.output_layer
    shapes = ("bundle", "output_layer", "hulls", "territories", "draw_hulls", "draw_territories")
    for keyword in (
        "by",
        "names",
        "stats",
        "matrix",
        "network",
        "columns",
        "layer",
        "encoding",
        "metric",
        "report",
        "color_by",
        "size_by",
        "panels",
        *shapes,
    ):
        if given.get(keyword) is not None:
            raise InputError(f"{option(keyword)} can't be set when {option('scheduler')} is.")
    if series_columns(export.paths.get("map", "")):
        raise InputError(f"{option('map')} can't be a series when {option('scheduler')} is set.")
    has_sites = method.fixed_centers is not None and method.k is None
    (method.with_options(n_clusters=1) if has_sites else method).check_distributable()


@dataclass
class _Steps:
    """The steps of one run. The clustered pieces go into the folder `draft`."""

    pieces: Sequence[Piece]
    draft: Path
    drawing: dict[str, Any]
    map_suffix: str
    sampled_share: float

    def read(self, source: Any, request: Request) -> LayerRows:
        """Survey all the rows, to settle which are places, and return the first few."""
        reading, method, first = request.reading, request.method, first_rows(self.pieces)
        locator = Locator(
            reading.get("lat"), reading.get("lon"), reading.get("order"), read_crs(reading.get("crs"))
        )
        with prefixed(f"In {first.file}"):
            locator = locator.settled(next(first.batches())[1])
        reader = PieceReader(
            locator, request.weight, earth_space(method.metric, method.ellipsoid), method.n_jobs
        )
        if request.weight is not None:
            reader = self._with_codes(reader, method.nodata)
        survey = sum(dask.compute(*for_each_piece(reader.survey, self.pieces)), Survey())
        self.reader = replace(reader, placeholders=survey.settle(reading.get("keep_zeros", False)))
        places = self.reader.places(first)
        rows = LayerRows(open_layer((0, 0), order="lonlat"), reading, weight_name=request.weight)
        self.has_first_rows = bool(places[2].any())
        return self._rows_at(rows, places) if self.has_first_rows else rows

    def fit(self, task: Task) -> ClusterResult:
        """Fit in passes over the pieces, and copy each with its clusters."""
        method, space = Batch.whole(task).method, self.reader.space
        assert isinstance(method, Iterative)
        names = _column_names(self.pieces, task.presentation.column)
        if self.drawing and self.has_first_rows:
            # A mistake in a map's options shows only when it is drawn, and it mustn't waste a long fit.
            trial = fit_task(replace(task, method=KMeansMethod(1, order="lonlat"), sites=Sites()))
            trial.save_map(self.draft.with_name(f"trial{self.map_suffix}"), **self.drawing)
        with progress_bar(method.name) as bar:
            job = replace(Job.read(method, Sample.without_rows(method, space)), tick=bar.update)
            descent, order = fit_partitions(job, PiecePartitions(self.pieces, self.reader))
        descent = descent.renumbered(order)
        for parent in {piece.name.parent for piece in self.pieces}:
            (self.draft / parent).mkdir(parents=True, exist_ok=True)
        copy = partial(self.reader.copy, descent.centers, names, self.draft, self.sampled_share)
        totals, samples = zip(*dask.compute(*for_each_piece(copy, self.pieces)), strict=True)
        total, places = sum(totals[1:], totals[0]), np.hstack(samples)
        if total.n_left_out:
            notice(f"No location, and so no cluster, in {count(total.n_left_out, 'row')}.")
        labels, lengths_m = label_columns(space, descent.centers, list(places[:2]))
        part = Part(
            method, Fit(space, labels, descent.centers, descent, objective=descent.objective), slice(None)
        )
        outcome = Outcome([part], labels, {METRES: lengths_m}, totals=total)
        return ClusterResult.with_columns(self._rows_at(task.rows, places), outcome, names[0])

    def _with_codes(self, reader: PieceReader, nodata: Any) -> PieceReader:
        """Find the codes for no data among all the weights, as a run in memory would."""
        reader = replace(reader, no_data=named_codes(nodata))
        extremes, n_missing = zip(
            *dask.compute(*for_each_piece(reader.survey_weights, self.pieces)), strict=True
        )
        codes = [] if nodata is False else sum(extremes, Extremes()).far_codes()
        if codes:
            notice(f"{codes_in(f'Column {reader.weight!r}', codes)} Such a weight counts as 0.")
        if sum(n_missing):
            notice(f"{reader.weight!r} is missing, and so counts as 0, in {count(sum(n_missing), 'row')}.")
        return replace(reader, no_data=[*reader.no_data, *codes])

    def _rows_at(self, rows: LayerRows, places: Floats) -> LayerRows:
        weights = None if rows.weight_name is None else places[2]
        return replace(rows, layer=open_layer(places[:2].T, order="lonlat"), weights=weights)


def _column_names(pieces: Sequence[Piece], column: str) -> list[str]:
    """Names for the cluster and the distance that no file has, nor any `key=value` subfolder."""
    taken = {name for piece in pieces if piece.rows.start == 0 for name in piece.schema().names}
    taken |= {part.partition("=")[0] for piece in pieces for part in piece.name.parent.parts if "=" in part}
    return name_columns(lambda name, ours: free_name(name, [*taken, *ours]), column, [METRES])
