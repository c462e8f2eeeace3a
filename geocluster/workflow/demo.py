"""The 16-point example, clustered on the ellipsoid and on raw degrees."""

import filecmp
import shutil
import tempfile
from pathlib import Path

from matplotlib.figure import Figure

from geocluster.datasets import sixteen_points
from geocluster.errors import InputError
from geocluster.layers import write_layer
from geocluster.maps import plot_comparison, save_figure
from geocluster.results.result import ClusterResult
from geocluster.results.table import frame_layer
from geocluster.staging import overwriting, staged, together
from geocluster.workflow.entry import cluster

_MAP, _LAYER, _CENTERS = "sixteen_points.png", "sixteen_points.geojson", "sixteen_points_centers.geojson"


def run_demo(folder: Path, *, overwrite: bool) -> str:
    """Write the map, the clustered layer and its centres into `folder`, and return a report.

    A file that is there already may stay if it is what the demo would write, so it can be run twice.
    """
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Can't make the folder {folder}: {error.strerror}.") from error
    points = sixteen_points()
    geodesic, planar = cluster(points, k=4), cluster(points, k=4, metric="euclidean")
    scenes = {"Geodesic k-means": geodesic.scene, "Euclidean k-means on raw degrees": planar.scene}
    with tempfile.TemporaryDirectory() as scratch:
        drafts = Path(scratch)
        save_figure(plot_comparison(scenes, figure=Figure()), drafts / _MAP, dpi=130)
        geodesic.save(drafts / _LAYER)
        write_layer(frame_layer(geodesic.centers), drafts / _CENTERS)
        _, changed, absent = filecmp.cmpfiles(drafts, folder, [_MAP, _LAYER, _CENTERS], shallow=False)
        with overwriting(overwrite), together():
            for name in changed + absent:
                with staged(folder / name) as draft:
                    shutil.copyfile(drafts / name, draft)
    return (
        "Sixteen points lie in four groups: around each pole, around (0, 0) and around (0, 180).\n\n"
        f"{geodesic!r}\n\n"
        f"Geodesic k-means finds {_groups_found(geodesic)} of the 4 groups. "
        f"Euclidean k-means on raw degrees finds {_groups_found(planar)}.\n\n"
        f"Map:      {folder / _MAP}\nLayer:    {folder / _LAYER}\nCentres:  {folder / _CENTERS}"
    )


def _groups_found(result: ClusterResult) -> int:
    """How many of the true groups are exactly one cluster."""
    found, true = (
        {tuple(rows) for rows in result.layer.groupby(name).indices.values()} for name in ("cluster", "group")
    )
    return len(found & true)
