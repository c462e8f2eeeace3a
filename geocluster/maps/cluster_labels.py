"""Where the clusters' names go: beside a centre that is a real place, and otherwise in the cluster's area."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy  # It loads `ndimage` on first use, and many maps never need that.
import shapely

from geocluster.arrays import Bools, Floats, Ints
from geocluster.maps.content import MapContent
from geocluster.maps.labels import LabelPlacer
from geocluster.maps.options import is_set
from geocluster.maps.text import text_size_pt
from geocluster.sphere.parts import Geometries

TAG_PADDING_EM = 0.25

_MOST_LABELLED = 300
_CELLS_ACROSS = 160
_RIM_PT = 4  # Points at a pole or on 180° lie on the very edge of a world map.
_FARTHEST_PT = 45  # A label with no room in its cluster may stand this far out, on a leader.
_CLEAR_OF_CENTERS_PT = 14  # Any closer, and a name would seem to say what is at the cross.
_MOST_HIDDEN_SHARE = 0.3
_FEW_ROWS = 10
_MOST_TRIED = 1_500


@dataclass(frozen=True)
class ClusterLabel:
    """A cluster's name, whose middle is `offset_pt` from the place `xy`.

    A tag is set on the cluster's colour, so that it can't pass for a town's name. A leader joins it to `xy`.
    """

    cluster: int
    xy: Floats
    offset_pt: Floats
    is_tag: bool = True
    has_leader: bool = False


def place_cluster_labels(
    content: MapContent,
    placer: LabelPlacer,
    to_points: Callable[[Floats], Floats],
    size_pt: float,
    symbol_pt: float,
) -> list[ClusterLabel]:
    """The labels that have room. `to_points` scales and shifts projected places to the placer's own."""
    scene, labels = content.scene, []
    centers_pt = to_points(content.centers)
    in_view = shapely.intersects_xy(placer.frame.buffer(symbol_pt), *centers_pt.T)
    n_shown = int(in_view.sum())
    if n_shown > _MOST_LABELLED:
        return []
    margin_pt = 1.0 if n_shown < 60 else 5.0  # Where many clusters crowd, labels would bury the points.

    def box_pt(cluster: int, *, is_tag: bool = True) -> Floats:
        return text_size_pt(scene.name(cluster), size_pt, "bold") + 2 * TAG_PADDING_EM * size_pt * is_tag

    # A bare number can't be taken for a town, so it stays by its cross unless that is in another cluster.
    is_number = np.array([scene.name(cluster).isdecimal() for cluster in scene.centered], dtype=bool)
    beside = scene.is_at_place | (scene.is_marked & is_number & ~content.is_stray)
    for at in np.flatnonzero(beside & in_view):
        cluster, is_tag = int(scene.centered[at]), not is_number[at]
        if scene.name(cluster):
            offset = placer.place(centers_pt[at], box_pt(cluster, is_tag=is_tag), 0.45 * symbol_pt, margin_pt)
            labels += [] if offset is None else [ClusterLabel(cluster, content.centers[at], offset, is_tag)]
    others = [int(each) for each in np.setdiff1d(scene.centered, scene.centered[beside]) if scene.name(each)]
    if not others:
        return labels
    grid = _LabelGrid(content, placer.frame, to_points, centers_pt[scene.is_marked & in_view])
    areas = np.bincount(grid.owner.ravel() + 1, minlength=len(scene.centers) + 1)[1:]
    # Small clusters have the least choice. Where not all names can fit, the heaviest clusters come first.
    for cluster in sorted(others, key=areas.__getitem__) if len(others) < 25 else others[:_MOST_LABELLED]:
        if areas[cluster] and (label := grid.place(cluster, box_pt(cluster), placer, margin_pt)):
            labels.append(label)
    return labels


class _LabelGrid:
    """A grid over the map, in which each cell belongs to the cluster that is drawn there, or to -1."""

    def __init__(
        self,
        content: MapContent,
        frame: shapely.Geometry,
        to_points: Callable[[Floats], Floats],
        marks_pt: Floats,
    ) -> None:
        low, high = np.reshape(frame.buffer(_RIM_PT).bounds, (2, 2))
        self.cell_pt = (high - low).max() / _CELLS_ACROSS
        shape = np.ceil((high - low) / self.cell_pt).astype(int)
        self._low, self._to_points = low, to_points
        self.middles_pt = low + (np.moveaxis(np.indices(shape), 0, -1) + 0.5) * self.cell_pt
        origin, corner = to_points(np.array([[0.0, 0.0], [1.0, 1.0]]))
        self.middles_xy = (self.middles_pt - origin) / (corner - origin)
        self.owner = np.full(shape, -1)
        if is_set(content.options.territories) and not content.is_choropleth:
            self._paint(content.territories.fills, content.territories.cluster)
        elif len(content.shape_rows):
            self._paint(content.polygon_shapes[0].fills, content.polygon_shapes[0].cluster)
        is_painted = (self.owner >= 0).any()
        xy, rows = content.sample
        cells, inside = self._cells(to_points(xy))
        rows, labels = rows[inside], content.scene.labels[rows[inside]]
        bare = self.owner[tuple(cells.T)] < 0
        self.owner[tuple(cells[bare].T)] = labels[bare]
        if not is_painted and len(cells):
            self._spread()
        self.is_outside = ~shapely.contains_xy(frame, *np.moveaxis(self.middles_pt, -1, 0))
        # `ink` is the share of a cluster's markers in each cell, which a label there would hide.
        self.near_marks, self.ink = np.zeros((2, *shape))
        if len(content.point_rows):
            weights = content.scene.weights if content.options.size_by_weight else None
            ink = np.ones(len(rows)) if weights is None else np.nan_to_num(weights[rows]) + 1e-300
            is_few = content.scene.sizes[labels] <= _FEW_ROWS  # In a tiny cluster, every row counts in full.
            np.add.at(self.ink, tuple(cells.T), np.where(is_few, 1, ink / np.bincount(labels, ink)[labels]))
        self._row_cells, self._row_labels = cells, labels
        self.near_marks[tuple(self._cells(marks_pt)[0].T)] = 1

    def _cells(self, at_pt: Floats) -> tuple[Ints, Bools]:
        """The cells of the places that are on the grid, and which those are."""
        cells = (at_pt - self._low) / self.cell_pt
        inside = ((cells >= 0) & (cells < self.owner.shape)).all(axis=1)
        return cells[inside].astype(int), inside

    def _paint(self, polygons: Geometries, cluster: Ints) -> None:
        """Give each polygon the cells whose middles it holds."""
        middles = shapely.STRtree(shapely.points(self.middles_xy.reshape(-1, 2)))
        polygon, cell = middles.query(polygons, "intersects")
        self.owner.flat[cell] = cluster[polygon]

    def _spread(self) -> None:
        """Close the gaps between points, but not the empty space around them."""
        taken = self.owner >= 0
        gaps, nearest = scipy.ndimage.distance_transform_edt(~taken, return_indices=True)
        reach = np.clip(0.5 * np.sqrt(taken.size / taken.sum()), 2, 8)
        is_enclosed = scipy.ndimage.distance_transform_edt(np.pad(gaps <= reach, 1))[1:-1, 1:-1] > reach - 1
        self.owner = np.where(is_enclosed | taken, self.owner[tuple(nearest)], -1)

    def place(
        self, cluster: int, box_pt: Floats, placer: LabelPlacer, margin_pt: float
    ) -> ClusterLabel | None:
        """The label on the best free spot: deep in the cluster if it fits there, or else close beside it."""
        cells = np.argwhere(self.owner == cluster)
        box, clearance = box_pt / self.cell_pt, 2 * _CLEAR_OF_CENTERS_PT / self.cell_pt
        pad = (box / 2 + _FARTHEST_PT / self.cell_pt).astype(int)
        window = tuple(map(slice, (cells.min(axis=0) - pad).clip(0), cells.max(axis=0) + pad + 1))
        owner, middles_pt = self.owner[window], self.middles_pt[window]
        own = owner == cluster

        def share(values: np.ndarray, size: Floats) -> Floats:
            return scipy.ndimage.uniform_filter(values.astype(float), size.astype(int) | 1, mode="constant")

        own_share, foreign_share = share(own, box), share((owner >= 0) & ~own, box)
        depth = share(own, np.full(2, max(np.sqrt(len(cells)), box.max())))
        gaps, nearest = scipy.ndimage.distance_transform_edt(~own, box.max() / box, return_indices=True)
        hides_cluster = own_share * box.prod() > _MOST_HIDDEN_SHARE * len(cells)
        row_cells = self._row_cells[self._row_labels == cluster]
        middle_pt = self._low + np.median(row_cells if len(row_cells) else cells, axis=0) * self.cell_pt
        off_middle_pt = np.hypot(*(middles_pt - middle_pt).T).T
        cost = (
            2 * foreign_share
            - own_share
            - 0.7 * depth / depth.max()
            + 2 * gaps * self.cell_pt / (box_pt.max() + _FARTHEST_PT)
            + 0.6 * off_middle_pt / off_middle_pt.max()
            + 3 * hides_cluster
            + 4 * share(self.ink[window], box + 2) * (box + 2).prod()
            + 9 * (share(self.is_outside[window], box) > 1e-9)
            + 0.45 * (share(self.near_marks[window], box + clearance) > 1e-9)
        )
        best = np.argsort(cost, axis=None, kind="stable")[:_MOST_TRIED]
        if (found := placer.take_first(middles_pt.reshape(-1, 2)[best], box_pt, margin_pt)) is None:
            return None
        cell = np.unravel_index(best[found], own.shape)
        anchor = tuple(nearest[:, cell[0], cell[1]])
        offset_pt = middles_pt[cell] - middles_pt[anchor]
        is_apart = bool((np.abs(offset_pt) > box_pt / 2 + 1).any())
        return ClusterLabel(cluster, self.middles_xy[window][anchor], offset_pt, has_leader=is_apart)
