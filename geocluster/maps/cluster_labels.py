"""Where the clusters' names go: beside a centre that is a real place, and otherwise in the cluster's area."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy  # It loads `ndimage` on first use, and many maps never need that.
import shapely

from geocluster.arrays import Bools, Floats, Ints
from geocluster.errors import option
from geocluster.maps import style
from geocluster.maps.content import MapContent
from geocluster.maps.labels import LabelPlacer
from geocluster.maps.options import is_set
from geocluster.maps.text import text_size_pt, wrapped
from geocluster.notices import notice
from geocluster.sphere.parts import Geometries

TAG_PADDING_EM = 0.25

_MOST_LABELLED = 300
_CELLS_ACROSS = 160
_RIM_PT = 4  # Points at a pole or on 180° lie on the very edge of a world map.
_NEAR_PT = 45  # A spot is sought this close to the cluster, before the rest of the map is tried.
_CLEAR_OF_CENTERS_PT = 14  # Any closer, and a name would seem to say what is at the cross.
_LEAST_LEADER_PT = 5
_MOST_HIDDEN_SHARE = 0.3
_FEW_ROWS = 10
_AREA_INK = 0.3  # An area that is partly covered is still easy to read, where a point isn't.
_MOST_TRIED = 1_500
_MOST_COVERED_SHARE = 0.15  # Labels that would cover more of the map are set smaller.
_SMALLEST_PT = 4.0
_ONE_LINE_EM, _ONE_LINE_SHARE = 10, 0.25  # A name that is wider than both of these is wrapped.


@dataclass(frozen=True)
class ClusterLabel:
    """A cluster's name, whose middle is `offset_pt` from the place `xy`.

    A tag is set in a box, so that it can't pass for a town's name. A leader joins it to `xy`.
    """

    cluster: int
    xy: Floats
    offset_pt: Floats
    is_tag: bool
    has_leader: bool = False
    text: str = ""
    size_pt: float = 0.0


def place_cluster_labels(
    content: MapContent, placer: LabelPlacer, to_points: Callable[[Floats], Floats], marks_pt: Floats
) -> list[ClusterLabel]:
    """A label for every cluster that a legend could list, and among more for those that have room.

    `to_points` scales and shifts projected places to the placer's own. `marks_pt` are the centres' widths.
    """
    scene, centers_pt = content.scene, to_points(content.centers)
    n_shown = int(shapely.intersects_xy(placer.frame.buffer(_RIM_PT), *centers_pt.T).sum())
    if (
        content.options.labels is False
        or (n_shown > _MOST_LABELLED and scene.tagged is None)
        or not any(map(scene.name, scene.present))
    ):
        return []
    grid = _LabelGrid(content, placer.frame, to_points, centers_pt[marks_pt > 0])
    # A bare number can't be taken for a town, so it stays by its cross unless that is in another cluster.
    is_number = np.array([scene.name(cluster).isdecimal() for cluster in scene.centered], dtype=bool)
    beside = (marks_pt > 0) & (
        scene.is_at_place
        | (is_number & ~content.is_stray)
        | (content.sizing is not None and content.sizing.of_clusters)
    )
    marks = {int(scene.centered[at]): (content.centers[at], marks_pt[at]) for at in np.flatnonzero(beside)}
    tagged = scene.present if scene.tagged is None else scene.tagged
    cells = {int(each): grid.cells_of(each) for each in tagged[:_MOST_LABELLED] if scene.name(each)}
    clusters = [cluster for cluster in cells if cluster in marks or len(cells[cluster])]
    if not clusters:
        return []
    is_few = len(clusters) <= style.MOST_LISTED_CLUSTERS
    # Sites and small clusters have the least choice. Where not all can fit, the heaviest come first.
    clusters.sort(key=lambda cluster: (cluster not in marks, len(cells[cluster]) * is_few))
    size_pt = content.font_pt(min(1.05 * style.center_size_pt(len(clusters)), style.TEXT_PT))
    covered = sum((text_size_pt(scene.name(each), size_pt, "bold") + size_pt / 2).prod() for each in clusters)
    size_pt *= min(1, np.sqrt(_MOST_COVERED_SHARE * placer.frame.area / covered))
    size_pt, n_taken = max(size_pt, content.font_pt(0)), placer.n_taken
    margin_pt = 1.0 if len(clusters) < 60 else 5.0  # Where many crowd, labels would bury the points.
    while True:
        labels, grid.leaders[:] = [], 0
        for cluster in clusters:
            text = _tag_text(scene.name(cluster), size_pt, np.ptp(placer.frame.bounds[::2]))
            is_tag = cluster not in marks or not text.isdecimal() or content.options.is_grey
            box_pt = text_size_pt(text, size_pt, "bold") + 2 * (TAG_PADDING_EM * size_pt if is_tag else 0.5)
            for reach_pt in (_NEAR_PT, np.inf) if is_few else (0 if cluster in marks else _NEAR_PT,):
                if spot := grid.place(
                    cluster, cells[cluster], marks.get(cluster), box_pt, placer, margin_pt, reach_pt
                ):
                    labels.append(ClusterLabel(cluster, *spot[:2], is_tag, spot[2], text, size_pt))
                    break
        if len(labels) == len(clusters) or not is_few:
            return labels
        if (size_pt := 0.88 * size_pt) < _SMALLEST_PT:
            break
        placer.release(n_taken)
    if content.fixed_view is None:  # An inset's clusters are named on the main map.
        notice(f"The map has no room for all the names. Shorten them, or give a larger {option('size')}.")
    return labels


def _tag_text(name: str, size_pt: float, map_pt: float) -> str:
    """The name, in lines of about equal length if it is long. A word is broken only if it has to be."""
    width_pt = text_size_pt(name, size_pt, "bold")[0]
    n_lines = np.ceil(width_pt / max(_ONE_LINE_EM * size_pt, _ONE_LINE_SHARE * map_pt))
    word_pt = max((text_size_pt(word, size_pt, "bold")[0] for word in name.split()), default=0)
    line_pt = max(min(1.3 / max(n_lines, 1), 1) * width_pt, word_pt)
    return wrapped(name, size_pt, min(line_pt, 0.6 * map_pt), "bold")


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
        self._is_painted, self._row_cells, self._row_labels = is_painted, cells, labels
        self.is_outside = ~shapely.contains_xy(frame, *np.moveaxis(self.middles_pt, -1, 0))
        self.near_marks, self.ink, self.leaders = np.zeros((3, *shape))
        self.near_marks[tuple(self._cells(marks_pt)[0].T)] = 1
        # `ink` is the share of a cluster that each cell shows, and that a label there would hide.
        if is_painted:
            self.ink += (self.owner >= 0) * _AREA_INK / np.bincount(self.owner.ravel() + 1)[self.owner + 1]
        if len(content.point_rows):
            ink = np.ones(len(rows))
            if content.sizing is not None and content.sizes_rows:
                ink = content.sizing.diameters_pt(content.sizing.values[rows]) ** 2
            is_few = content.scene.sizes[labels] <= _FEW_ROWS  # In a tiny cluster, every row counts in full.
            np.add.at(self.ink, tuple(cells.T), np.where(is_few, 1, ink / np.bincount(labels, ink)[labels]))
        is_noise = (content.scene.labels[content.point_rows] < 0) & (not content.options.panels)
        for others in (content.points[is_noise], content.rejected):
            np.add.at(self.ink, tuple(self._cells(to_points(others))[0].T), 1 / max(len(others), 50))

    def cells_of(self, cluster: int | np.integer) -> Ints:
        """The cells that a cluster owns or, if others have taken them all, those that its rows are in."""
        cells = np.argwhere(self.owner == cluster)
        return cells if len(cells) else self._row_cells[self._row_labels == cluster]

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
        self,
        cluster: int,
        cells: Ints,
        mark: tuple[Floats, float] | None,
        box_pt: Floats,
        placer: LabelPlacer,
        margin_pt: float,
        reach_pt: float,
    ) -> tuple[Floats, Floats, bool] | None:
        """Take the free spot that hides least: by the `mark` (its place and width), or in or by the `cells`.

        Return the place that the label points to, its offset from there, and whether it needs a leader.
        """
        if mark is not None:
            mark_pt = self._to_points(mark[0][np.newaxis])[0]
            cells = ((mark_pt - self._low) / self.cell_pt).astype(int)[np.newaxis]
        box = box_pt / self.cell_pt
        pad = (
            (box / 2 + (reach_pt + (mark[1] if mark else 0) + 2) / self.cell_pt)
            .clip(max=_CELLS_ACROSS)
            .astype(int)
        )
        start = (cells.min(axis=0) - pad).clip(0)
        window = tuple(map(slice, start, cells.max(axis=0) + pad + 1))
        owner, middles_pt = self.owner[window], self.middles_pt[window]

        def share(values: np.ndarray, size: Floats) -> Floats:
            return scipy.ndimage.uniform_filter(values.astype(float), size.astype(int) | 1, mode="constant")

        hidden = share(self.ink[window] + self.leaders[window], box + 2) * (box + 2).prod()
        cost = 20 * hidden + 3 * share((owner >= 0) & (owner != cluster), box)
        cost += 1e3 * (share(self.is_outside[window], box) > 1e-9)
        if mark is not None:
            offsets_pt = middles_pt - mark_pt
            gaps_pt = np.hypot(*(np.abs(offsets_pt) - box_pt / 2).clip(0).T).T - mark[1] / 2
            # Cartographers prefer the upper right, and a label that needs no leader.
            cost = cost / 3 + gaps_pt / 15 + (gaps_pt > _LEAST_LEADER_PT) - 0.1 * (offsets_pt > 0).sum(axis=2)
        else:
            own = np.zeros(owner.shape, dtype=bool)
            own[tuple((cells - start).T)] = True
            own_share, depth = share(own, box), share(own, np.full(2, max(np.sqrt(len(cells)), box.max())))
            gaps = scipy.ndimage.distance_transform_edt(~own, box.max() / box)
            row_cells = self._row_cells[self._row_labels == cluster]
            middle_pt = self._low + np.median(row_cells if len(row_cells) else cells, axis=0) * self.cell_pt
            off_middle_pt = np.hypot(*(middles_pt - middle_pt).T).T
            cost += (
                -own_share
                - 0.7 * depth / depth.max()
                + 2 * gaps * self.cell_pt / (box_pt.max() + _NEAR_PT)
                + 0.6 * off_middle_pt / off_middle_pt.max()
                + 3 * (own_share * box.prod() > _MOST_HIDDEN_SHARE * len(cells))
                + 0.45
                * (share(self.near_marks[window], box + 2 * _CLEAR_OF_CENTERS_PT / self.cell_pt) > 1e-9)
            )
        best = np.argsort(cost, axis=None, kind="stable")[: _MOST_TRIED if np.isfinite(reach_pt) else None]
        if (found := placer.take_first(middles_pt.reshape(-1, 2)[best], box_pt, margin_pt)) is None:
            return None
        cell = np.unravel_index(best[found], cost.shape)
        if mark is not None:
            xy, offset_pt, has_leader = mark[0], offsets_pt[cell], gaps_pt[cell] > _LEAST_LEADER_PT
        else:
            # A leader ends on a row, or a little way into an area, so that it can't mean a neighbour.
            inner = np.argwhere(scipy.ndimage.binary_erosion(own, iterations=2)) + start
            ends = next(each for each in (inner if self._is_painted else row_cells, cells) if len(each))
            end = tuple(ends[np.hypot(*(ends - start - cell).T).argmin()])
            xy, offset_pt = self.middles_xy[end], middles_pt[cell] - self.middles_pt[end]
            has_leader = own_share[cell] < 0.5 and (np.abs(offset_pt) > box_pt / 2 + 1).any()
        if has_leader:  # Later labels keep off it if they can.
            along_pt = middles_pt[cell] - np.linspace(0, offset_pt, _CELLS_ACROSS)
            self.leaders[tuple(self._cells(along_pt)[0].T)] = 0.05
        return xy, offset_pt, bool(has_leader)
