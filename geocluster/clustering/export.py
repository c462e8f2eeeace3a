"""Write several of a result's files as one job: checked before the fit, and made before any is written."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from geocluster.clustering.cluster_map import read_clip, read_frame, require_drawable, require_lonlat
from geocluster.clustering.result import ClusterResult
from geocluster.clustering.rows import is_path
from geocluster.clustering.table import table_frame
from geocluster.clustering.task import Task
from geocluster.geometry.coordinates import is_geo_object
from geocluster.geometry.features import Features
from geocluster.geometry.tables import FrameColumns
from geocluster.layers import Layer, check_output, write_layer
from geocluster.layers.contents import Contents
from geocluster.layers.frames import columns_of


@dataclass(frozen=True)
class Export:
    """`paths` may have "output", "centers", "hulls", "territories" and "map". `drawing` is for the map."""

    paths: dict[str, str]
    drawing: dict[str, Any]
    concave: Any = False
    clip: Any = None
    verbatim: bool = False

    def checked(self, task: Task) -> "Export":
        """Refuse what couldn't be written for these rows, and open the files that options name."""
        if "output" in self.paths:
            check_output(self.paths["output"], task.rows.layer)
        if "centers" in self.paths and task.rows.lonlat is None:
            places = np.zeros((1, 2)) if task.rows.on_local_grid else None
            check_output(
                self.paths["centers"], frame_layer(table_frame({"cluster": np.zeros(1)}, places, None))
            )
        if "map" in self.paths:
            require_drawable(task.rows)
        for name in ("hulls", "territories"):
            if name in self.paths or f"draw_{name}" in self.drawing:
                require_lonlat(task.rows, name)
        drawing = dict(self.drawing)
        if is_path(drawing.get("basemap")):
            drawing["basemap"] = read_frame(drawing["basemap"], "basemap")
        return replace(self, drawing=drawing, clip=read_clip(self.clip))

    def write(self, result: ClusterResult) -> None:
        """Write the files. The map goes first, as drawing it is what tests its options."""
        frames = {"centers": result.centers} if "centers" in self.paths else {}
        if "hulls" in self.paths:
            frames["hulls"] = result.hulls(self.concave)
        if "territories" in self.paths:
            frames["territories"] = result.territories(self.clip)
        layers = {path: frame_layer(frames[name]) for name, path in self.paths.items() if name in frames}
        for path, layer in layers.items():
            check_output(path, layer)
        if "map" in self.paths:
            drawing = dict(self.drawing)
            if drawing.pop("draw_hulls", False):
                drawing |= {"hulls": True, "concave": self.concave}
            if drawing.pop("draw_territories", False):
                drawing |= {"territories": True, "clip": self.clip}
            result.save_map(self.paths["map"], **drawing)
        for path, layer in layers.items():
            write_layer(layer, path, verbatim=self.verbatim)
        if "output" in self.paths:
            result.save(self.paths["output"], verbatim=self.verbatim)


def frame_layer(frame: Any) -> Layer:
    """One of our own tables as a layer to write. It may have no rows, or no geometry."""
    features = Features.from_geo_object(frame) if is_geo_object(frame) else None
    on_earth = features is not None and features.crs is not None
    axes = ("lon", "lat") if on_earth else ("x", "y")
    contents = Contents(
        columns_of(FrameColumns(frame)),
        len(frame),
        features,
        location_columns=axes if set(axes) <= set(frame) else (),
        on_earth=on_earth,
    )
    return Layer(np.zeros((len(frame), 1)), True, None, contents)
