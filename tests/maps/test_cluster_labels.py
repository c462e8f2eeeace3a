"""Names and crosses that a reader can't take for a town or for another cluster, and the legend's words."""

import numpy as np
import pandas as pd
import pytest
import shapely
from matplotlib.colors import to_hex
from matplotlib.text import Text
from support.scenes import drawn, legend_texts, project, scatter, scene_of, texts

import geocluster as geo
from geocluster.maps import Scene, cluster_colors, draw_map, plot_gains

CELLS = np.array(
    [shapely.box(x / 10, y / 10, (x + 1) / 10, (y + 1) / 10) for x in range(9) for y in range(9)]
)
MIDDLES = shapely.get_coordinates(shapely.centroid(CELLS))
IS_CORE = (np.abs(MIDDLES - 0.45) < 0.25).all(axis=1)


def boxes_of_labels(ax):
    ax.figure.canvas.draw()
    return {label.get_text(): Text.get_window_extent(label) for label in drawn(ax, "center label")}


@pytest.mark.parametrize("shapes", [CELLS, None])
@pytest.mark.parametrize("names", [["Ring", "Core"], None])
def test_a_ring_is_labelled_on_the_ring_and_its_cross_has_its_colour(shapes, names):
    scene = Scene(MIDDLES, IS_CORE.astype(int), [(0.38, 0.45), (0.52, 0.45)], shapes=shapes, names=names)
    ax = draw_map(scene, basemap=False)
    pixels, boxes = ax.transData.transform(project(ax, MIDDLES)), boxes_of_labels(ax)
    for cluster in (0, 1):
        middle = boxes[scene.name(cluster)].get_points().mean(axis=0)
        assert scene.labels[np.hypot(*(pixels - middle).T).argmin()] == cluster
    (tinted,) = drawn(ax, "tinted centers")
    assert tinted.get_markerfacecolor() == cluster_colors(scene)[0] and len(tinted.get_xdata()) == 1


@pytest.mark.parametrize("kind", ["mean", "place"])
def test_only_a_real_place_has_its_name_beside_its_mark(kind):
    scene = scene_of(scatter((10, 51), 4e5, 300), 3, names=["North", "South", "West"], center_kind=kind)
    ax = draw_map(scene, basemap=False)
    marks, boxes = ax.transData.transform(project(ax, scene.centers)), boxes_of_labels(ax)
    for name, mark in zip(scene.names, marks, strict=True):
        gap_pt = shapely.box(*boxes[name].extents).distance(shapely.Point(mark)) * 72 / ax.figure.dpi
        assert (gap_pt < 8) == (kind == "place")
    tags = {tag.get_text(): to_hex(tag.get_bbox_patch().get_facecolor()) for tag in drawn(ax, "center label")}
    assert [tags[name] for name in scene.names] == cluster_colors(scene)[:3]


def test_a_name_hides_no_point_of_a_small_cluster():
    places = np.vstack([scatter((lon, 51), 2e4, 5) for lon in (5, 10, 15)])
    scene = Scene(places, np.repeat(range(3), 5), places[::5], names=["West", "Middle", "East"])
    ax = draw_map(scene, basemap=False)
    boxes, pixels = boxes_of_labels(ax), ax.transData.transform(project(ax, places))
    assert len(boxes) == 3 and not any(box.count_contains(pixels) for box in boxes.values())


def test_clusters_of_attributes_have_no_crosses_and_left_out_rows_keep_their_weight():
    rows = pd.DataFrame(MIDDLES, columns=["lon", "lat"]).assign(income=IS_CORE * 1.0, people=10.0)
    rows.loc[:2, "income"] = np.nan
    ax = geo.cluster(rows, k=2, attributes=["income"], attribute_share=1, weight="people").plot(basemap=False)
    assert legend_texts(ax) == {"0 (530)", "1 (250)", "No data (30)"}
    assert not len(drawn(ax, "centers")[0].get_xdata()) and sorted(texts(ax, "center label")) == ["0", "1"]


def test_the_legend_names_the_kind_and_totals_more_than_a_sample():
    fields = {"noun": "territory", "full_sizes": np.array([5_000, 7_000])}
    scene = Scene(MIDDLES[:3], [0, 1, -1], [], **fields)
    assert (scene.legend_title(), scene.legend_text(1)) == ("Territory (points)", "1 (7,000)")
    assert scene.legend_title(listed=False) == "2 territories of 12,000 points"
    scene = Scene(MIDDLES[:3], [0, 1, -1], [], [1, 1, np.nan], full_weights=np.array([2e6, 3e6]), **fields)
    assert [scene.legend_text(cluster) for cluster in (0, -1)] == ["0 (2M)", "Noise (1 point)"]


def test_silhouettes_have_the_colours_of_the_map():
    places = np.vstack([scatter((lon, 51), 2e4, 10 + lon) for lon in range(0, 18, 3)])
    rows = pd.DataFrame(places, columns=["lon", "lat"])
    bars = geo.choose_k(rows, k=[6]).plot_silhouettes().patches
    assert [to_hex(bar.get_facecolor()) for bar in bars] == cluster_colors(geo.cluster(rows, k=6).scene)[:-1]


@pytest.mark.parametrize("n_steps", [3, 12])
def test_gains_keep_words_whole_and_apart(n_steps):
    ax = plot_gains(range(n_steps), range(n_steps, 0, -1), names=["Massachusetts Avenue"] * n_steps)
    ax.figure.canvas.draw()
    first, second, *_ = ax.get_xticklabels()
    assert "Massachusetts" in first.get_text()
    assert first.get_rotation() or not first.get_window_extent().overlaps(second.get_window_extent())
