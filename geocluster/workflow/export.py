"""A whole run, from an input to several files: checked before the fit, and then all written or none."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from geocluster.errors import InputError, option
from geocluster.inputs.layer_rows import LayerRows
from geocluster.keywords import REPORT_OPTIONS, MapFile, take
from geocluster.layers import check_output, write_layer
from geocluster.layers.writing import STANDARD_OUTPUT
from geocluster.notices import progress_bar
from geocluster.results.cluster_map import open_drawn, require_drawable, require_places
from geocluster.results.result import ClusterResult
from geocluster.results.table import frame_layer, table_frame
from geocluster.staging import together
from geocluster.workflow.fitting import fit_task
from geocluster.workflow.task import Request, Task, prepare, read_rows

# These outputs are tables of the result that take no options. Some belong to one method.
_TABLES: dict[str, tuple[str | None, Callable[[ClusterResult], Any]]] = {
    "moves": (None, ClusterResult.moves),
    "cells": ("hotspots", ClusterResult.cells),
    "circles": ("scan", ClusterResult.circles),
    "stop_places": ("stops", ClusterResult.places),
}


@dataclass(frozen=True)
class Export:
    """`paths` has some of the `OutputFiles`."""

    paths: dict[str, str]
    drawing: dict[str, Any]
    concave: Any = False
    clip: Any = None
    limits: Any = None
    verbatim: bool = False
    output_layer: str | None = None
    byte_order_mark: bool = False

    def checked(self, task: Task) -> "Export":
        """Refuse what couldn't be written for these rows, and open the files that options name."""
        if "output" in self.paths:
            check_output(self.paths["output"], task.rows.layer, layer=self.output_layer)
        if "bundle" in self.paths:
            check_output(self.paths["bundle"], task.rows.layer)
        if "centers" in self.paths and task.rows.places is None:
            places = np.zeros((1, 2)) if task.rows.compares_geometry else None
            check_output(
                self.paths["centers"], frame_layer(table_frame({"cluster": np.zeros(1)}, places, None))
            )
        for name, (method, _) in _TABLES.items():
            if name in self.paths and method not in (None, task.method.name):
                raise InputError(f"{option(name)} is for the method {method!r}.")
        if "map" in self.paths:
            require_drawable(task.rows)
        for name in ("hulls", "territories"):
            if name in self.paths or f"draw_{name}" in self.drawing:
                require_places(task.rows, name)
        drawing = {
            name: open_drawn(value, name) if name in ("basemap", "extent") else value
            for name, value in self.drawing.items()
        }
        clip, marked = open_drawn(self.clip, "clip"), task.rows.layer.byte_order_mark
        return replace(self, drawing=drawing, clip=clip, byte_order_mark=marked)

    def write(self, result: ClusterResult) -> None:
        """Write the files. The map goes first, because only drawing it finds a mistake in its options."""
        frames = {"centers": result.centers} if "centers" in self.paths else {}
        if "hulls" in self.paths:
            frames["hulls"] = result.hulls(self.concave)
        if "territories" in self.paths:
            frames["territories"] = result.territories(self.clip)
        if "service_areas" in self.paths:
            frames["service_areas"] = result.service_areas(self.limits)
        frames |= {name: make(result) for name, (_, make) in _TABLES.items() if name in self.paths}
        layers = {name: frame_layer(frames[name], self.byte_order_mark) for name in frames}
        for name, layer in layers.items():
            check_output(self.paths[name], layer)
        closed_pipe = None
        with together():
            self._draw(result)
            # Standard output can't be taken back, so it goes last.
            for name, path in sorted(self.paths.items(), key=lambda item: item[1] == STANDARD_OUTPUT):
                try:
                    if name in layers:
                        write_layer(layers[name], path, verbatim=self.verbatim)
                    elif name == "output":
                        result.save(path, layer=self.output_layer, verbatim=self.verbatim)
                    elif name == "bundle":
                        colors = self.drawing.get("colors")
                        result.save_bundle(path, colors=colors, clip=self.clip, concave=self.concave)
                except BrokenPipeError as error:  # A reader such as `head` still wants the files.
                    closed_pipe = error
        if closed_pipe:
            raise closed_pipe

    def _draw(self, result: ClusterResult) -> None:
        drawing = dict(self.drawing)
        if drawing.pop("draw_hulls", False):
            drawing |= {"hulls": True, "concave": self.concave}
        if drawing.pop("draw_territories", False):
            drawing |= {"territories": True, "clip": self.clip}
        drawing = {name.removeprefix("draw_"): value for name, value in drawing.items()}
        if "map" in self.paths:
            save_map_or_series(result, self.paths["map"], take(dict(drawing), MapFile))
        if "report" in self.paths:
            result.save_report(self.paths["report"], **take(drawing | {"clip": self.clip}, REPORT_OPTIONS))


def save_map_or_series(result: ClusterResult, path: str, options: dict[str, Any]) -> None:
    """Write the map or, if its name holds a column in braces, a map for each of that column's values."""
    from geocluster.maps.series import series_columns

    (result.save_maps if series_columns(path) else result.save_map)(path, **options)


@progress_bar("Clustering")
def run(
    source: Any,
    request: Request,
    export: Export,
    read: Callable[[Any, Request], LayerRows] = read_rows,
    fit: Callable[[Task], ClusterResult] = fit_task,
) -> ClusterResult:
    """Read, fit and write. Dask supplies its own `read` and `fit`."""
    task = prepare(source, request, read)
    export = export.checked(task)
    export.write(result := fit(task))
    return result
