"""Figures for print: exact widths, legends, greyscale, and a label for every cluster."""

import re
from dataclasses import replace
from itertools import combinations

import matplotlib
import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.text import Text
from PIL import Image
from support.scenes import AWKWARD_PLACES, drawn, legend_texts, scatter, scene_of, texts

from geocluster.errors import InputError
from geocluster.maps import Scene, draw_map, explore, save_map
from geocluster.maps.options import LEGEND_CORNERS, LEGEND_SIDES
from geocluster.maps.static.composition import prepare
from geocluster.maps.static.layout import map_figure

NAMES = ["North", "South of the river and the old railway yards", "East", "West", "Centre-ville", "Docks"]
TOWN = scene_of(scatter((10, 50), 3e3, 200), 6, names=NAMES)
CELLS = shapely.box(*(corners := np.indices((6, 4)).reshape(2, -1) / 100), *corners + 0.01)
GRID = Scene(corners.T + 0.005, np.arange(24) // 2 - 1, [], shapes=CELLS)


def laid_out(scene, size, **options):
    figure = map_figure(prepare(scene, None, options)[0], size)
    figure.canvas.draw()
    return figure.axes[0]


def is_within(box, outer):
    return all(outer.padded(0.5).contains(*corner) for corner in box.corners())


@pytest.mark.parametrize(
    ("size", "dpi", "pixels"), [("89mm", 600, 2102), ("9 cm", 300, 1063), ('3.5"', 72, 252)]
)
def test_a_tiff_has_exactly_its_width_and_is_fit_for_print(tmp_path, size, dpi, pixels):
    with matplotlib.rc_context({"savefig.bbox": "tight"}):
        save_map(TOWN, tmp_path / "map.tif", size=size, dpi=dpi)
    with Image.open(tmp_path / "map.tif") as image:
        assert (image.width, image.mode, image.info["compression"]) == (pixels, "RGB", "tiff_lzw")
        assert image.info["dpi"] == (dpi, dpi)


@pytest.mark.parametrize(
    "scene", [TOWN, GRID, replace(TOWN, planar=True)], ids=["points", "polygons", "planar"]
)
@pytest.mark.parametrize("width_mm", [89, 183])
def test_the_map_fills_a_width_and_nothing_is_cut_off(scene, width_mm):
    ax = laid_out(scene, f"{width_mm}mm", title="A title that is too long for one line of a column. " * 2)
    figure = ax.figure
    assert figure.get_figwidth() * 25.4 == pytest.approx(width_mm)
    assert ax.bbox.width > 0.8 * figure.bbox.width and is_within(ax.get_tightbbox(), figure.bbox)
    assert len(legend_texts(ax)) >= len(scene.present)
    assert min(text.get_size() for text in figure.findobj(Text) if text.get_text()) >= 6


def test_a_width_and_a_height_keep_the_list_and_most_of_the_room():
    ax = laid_out(TOWN, (3.5, 3.5))
    assert ax.bbox.width / ax.figure.dpi > 1.9 and "Docks" in " ".join(legend_texts(ax))


def test_matplotlibs_font_size_is_the_size_of_the_text():
    for size_pt in (6, 12):
        with matplotlib.rc_context({"font.size": size_pt}):
            ax = laid_out(TOWN, "120mm")
        assert {text.get_size() for text in ax.get_legend().get_texts()} == {size_pt}
        assert is_within(ax.get_tightbbox(), ax.figure.bbox)


@pytest.mark.parametrize("place", LEGEND_SIDES + LEGEND_CORNERS)
def test_the_legend_goes_where_it_is_told_and_covers_no_text(place):
    ax = laid_out(TOWN, "150mm", legend=place.replace(" ", "-"), title="Title")
    box, frame = ax.get_legend().get_window_extent(), ax.bbox
    x, y = (box.get_points().mean(axis=0) - frame.p0) / frame.size
    if place in LEGEND_SIDES:
        assert {"right": x > 1, "left": x < 0, "below": y < 0, "above": y > 1}[place]
    else:
        assert is_within(box, frame) and (x < 0.5, y < 0.5) == ("left" in place, "lower" in place)
    assert is_within(box, ax.figure.bbox)
    assert not any(box.overlaps(text.get_window_extent()) for text in [*ax.texts, ax.title])


def test_labels_centres_and_rejected_sites_can_each_be_left_out():
    scene = replace(TOWN, center_kind="place", noun="site", existing=[0], rejected=scatter((10, 50), 9e3, 9))

    def shown(**options):
        ax = draw_map(scene, **options)
        marks = [
            name
            for name in ("centers", "existing", "rejected")
            if any(len(line.get_xdata()) for line in drawn(ax, name))
        ]
        return marks, len(texts(ax, "center label")), len(legend_texts(ax)) - 6

    assert shown(labels=False) == (["centers", "existing", "rejected"], 0, 3)
    assert shown(rejected=False) == (["centers", "existing"], 6, 2)
    assert shown(centers=False) == ([], 6, 0)


def test_in_greyscale_each_cluster_has_its_own_symbol_and_none_is_like_noise():
    scene = scene_of(scatter((10, 50), 3e3, 200), 24)
    ax = draw_map(replace(scene, labels=np.where(np.arange(200) > 180, -1, scene.labels)), style="grayscale")
    noise, *clusters = [(line.get_marker(), line.get_mfc(), line.get_ms()) for line in drawn(ax, "points")]
    assert len(set(clusters)) == 24 and all(
        noise[1] != tone and noise[2] < size for _, tone, size in clusters
    )
    assert len({marker for marker, *_ in clusters[:8]}) == 8
    keyed = [(each.get_marker(), each.get_mfc()) for each in ax.get_legend().legend_handles]
    assert keyed[:24] == [each[:2] for each in clusters]


def test_in_greyscale_polygons_are_hatched_and_outlined_but_for_noise():
    ax = draw_map(GRID, style="greyscale")
    keyed = [(each.get_hatch(), each.get_facecolor()) for each in ax.get_legend().legend_handles]
    assert len(set(keyed)) == 12 and [hatch is None for hatch, _ in keyed] == [False] * 11 + [True]
    assert [each.get_hatch() for each in drawn(ax, "hatching")] == [hatch for hatch, _ in keyed[:11]]
    assert drawn(ax, "territories edges")


def test_a_greyscale_file_has_no_colour_at_all(tmp_path):
    scene = scene_of(scatter((10, 54), 2e5, 50), weights=np.arange(50))
    options = {"style": "greyscale", "title": "Title", "hulls": True, "size_by_weight": True, "size": "89mm"}
    for name in ("map.tiff", "map.svg"):
        save_map(scene, tmp_path / name, dpi=50, **options)
    with Image.open(tmp_path / "map.tiff") as image:
        assert image.mode == "L"
    colors = set(re.findall(r": #([0-9a-f]{6})", (tmp_path / "map.svg").read_text("utf-8")))
    assert len(colors) > 5 and all(color == color[:2] * 3 for color in colors)


@st.composite
def crowded_scenes(draw):
    """Up to 24 clusters, which may be tiny, at one spot, mixed with the others or without a centre."""
    k, seed = draw(st.sampled_from([24, 2, 5, 13])), draw(st.integers(0, 999))
    middle, radius_m = draw(st.sampled_from(AWKWARD_PLACES)), draw(st.sampled_from([500, 3e5, 1.9e7]))
    rng = np.random.default_rng(seed)
    places = scatter(middle, radius_m, 150, seed, draw(st.sampled_from(["disc", "ring", "line"])))
    n_crowded = draw(st.sampled_from([0, k // 2, k]))
    places[:n_crowded] = scatter(middle, radius_m / 300, k, seed)[:n_crowded]
    scene = scene_of(places, k, center_kind=draw(st.sampled_from(["place", "mean", "unmarked"])))
    labels = rng.integers(-1, k, 150) if draw(st.booleans()) else scene.labels
    words = ["Ely", "Saint-Étienne", "Upper", "Москва", "WWW", "Community Hospital"]
    names = [f"{' '.join(rng.choice(words, rng.integers(1, 3)))} {at}" for at in range(k)]
    centers = scene.centers[: k - draw(st.integers(0, 1))]
    return replace(
        scene, labels=[*range(k), *labels[k:]], centers=centers, names=draw(st.sampled_from([names, None]))
    )


@given(crowded_scenes(), st.sampled_from(["89mm", "183mm"]))
@settings(max_examples=12, deadline=None, derandomize=True)
def test_every_cluster_is_named_and_no_label_overlaps_another_or_leaves_the_frame(scene, size):
    with matplotlib.rc_context({"text.hinting": "no_hinting"}):
        ax = laid_out(scene, size, basemap=False, places=10)
        labels = [label for name in ("center label", "town") for label in drawn(ax, name)]
        boxes = [
            shapely.box(*(label.get_bbox_patch() or label).get_window_extent().extents) for label in labels
        ]
    shown = ["".join(text.split()) for text in texts(ax, "center label")]
    assert sorted(shown) == sorted(
        scene.name(cluster).replace(" ", "") for cluster in range(len(scene.centers))
    )
    assert not any(first.intersection(second).area for first, second in combinations(boxes, 2))
    frame = shapely.Polygon(ax.patch.get_transform().transform(ax.patch.get_path().vertices))
    assert all(frame.intersection(shapely.box(*ax.bbox.extents)).covers(box) for box in boxes)


def test_sites_at_one_spot_are_joined_to_their_names_by_leaders():
    places = np.vstack([scatter((10, 50), 5, 6), scatter((10, 50), 3e3, 60)])
    ax = draw_map(scene_of(places, 6, names=NAMES, center_kind="place"))
    sites = drawn(ax, "centers")[0].get_xydata().tolist()
    assert len(texts(ax, "center label")) == 6 and len(drawn(ax, "leader")) >= 2
    assert all(np.abs(sites - line.get_xydata()[0]).sum(axis=1).min() < 1e-6 for line in drawn(ax, "leader"))


def test_tags_keep_off_the_rows_where_there_is_room():
    places = np.vstack([scatter((lon, lat), 4e4, 300, lon) for lon in (8, 10, 12) for lat in (50, 52)])
    ax = laid_out(Scene(places, np.repeat(range(6), 300), [], names=NAMES), "89mm", basemap=False)
    pixels = ax.transData.transform(np.vstack([line.get_xydata() for line in drawn(ax, "points")]))
    boxes = [label.get_bbox_patch().get_window_extent() for label in drawn(ax, "center label")]
    assert len(boxes) == 6 and sum(box.count_contains(pixels) for box in boxes) < 0.02 * len(places)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"size": "89"}, "with its unit"),
        ({"size": "89 furlongs"}, "with its unit"),
        ({"size": "1mm"}, "1.5 to 200 inches"),
        ({"size": (2, 2), "title": "Long " * 200}, "no room"),
        ({"legend": "outside"}, "'below'"),
        ({"style": "sepia"}, "'greyscale'"),
    ],
)
def test_bad_options(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        save_map(TOWN, tmp_path / "map.png", **options)


@pytest.mark.parametrize("options", [{"style": "greyscale"}, {"legend": "below"}, {"panels": TOWN.labels}])
def test_a_page_refuses_what_is_for_paper(options):
    with pytest.raises(InputError, match=f"{next(iter(options))}=.* is for a picture"):
        explore(TOWN, **options)
