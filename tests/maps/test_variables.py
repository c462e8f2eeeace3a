"""Maps that are coloured, sized or split by a column."""

from dataclasses import replace

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.colors import to_hex
from PIL import Image
from support.command_line import geocluster
from support.scenes import colors_at, drawn, legend_texts, scatter, scene_of, texts

import geocluster as geo
from geocluster.errors import InputError
from geocluster.maps import draw_map, files
from geocluster.maps.categories import categories
from geocluster.maps.classification import shade, size
from geocluster.maps.static.layout import panel_figure
from geocluster.maps.themes import Overlay, Shading, Variable

PLACES = scatter((10, 50), 3e3, 60)
EVENTS = pd.DataFrame(PLACES, columns=["lon", "lat"]).assign(
    Month=["Mar", "Jan", "Feb"] * 20, loss=np.arange(60.0) ** 2, kind=["shed", "house", None, "shop"] * 15
)


def keys(ax):
    return {
        key.get_title().get_text(): [text.get_text() for text in key.get_texts()]
        for key in drawn(ax, "legend")
    }


def n_points(ax):
    return sum(len(line.get_xdata()) for line in drawn(ax, "points"))


@pytest.mark.parametrize(
    "ordered",
    [
        ["January", "feb", "Sept.", "DEC"],
        ["Mon", "Tues", "Sunday"],
        ["Dec 2017", "Jan 2018", "Feb 2018"],
        ["12/2017", "01/2018", "02/2018"],
        ["31/12/2017", "01/01/2018"],
        ["-2", "1.5", "10"],
        ["Week 2", "Week 10"],
        ["Low", "Medium", "High"],
    ],
)
def test_values_come_in_the_order_that_a_reader_expects(ordered):
    assert categories(ordered[::-1]).names == categories(sorted(ordered)).names == ordered


def test_types_keep_their_own_order_and_lose_their_clutter():
    assert categories(pd.Categorical(["a", "z"], ["z", "a"], ordered=True)).names == ["z", "a"]
    assert categories([2018.0, np.nan, 2017.0]).names == ["2017", "2018"]
    assert categories(pd.to_datetime(["2018-02-01", "2018-01-01"])).names == ["2018-01-01", "2018-02-01"]
    assert categories(["a ", "a", " ", None]).codes.tolist() == [0, 0, -1, -1]


def as_number(text):
    return float(text.rstrip("kMBT").replace(",", "")) * 1000 ** (
        " kMBT".find(text[-1]) if text[-1].isalpha() else 0
    )


@given(
    st.integers(0, 999),
    st.sampled_from([0, -3, 1e5]),
    st.sampled_from([1e-3, 1, 1e6]),
    st.booleans(),
    st.booleans(),
)
@settings(max_examples=60, deadline=None, derandomize=True)
def test_every_number_lies_in_the_class_that_the_key_gives_it(seed, shift, scale, is_whole, has_zeros):
    values = np.random.default_rng(seed).lognormal(1, 1, 200) * (np.arange(200) % 2 if has_zeros else 1)
    values = (values + shift) * scale
    shading = shade(Variable("v", values := values.round() if is_whole else values))
    assert len(shading.names) == len(set(shading.colors)) <= 7
    for at, name in shading.entries().items():
        limits, held = [*map(as_number, name.split(" to "))], values[shading.classes == at]
        assert limits[0] - 1e-9 * abs(limits[0]) <= held.min() and held.max() <= limits[-1] + 1e-9 * abs(
            limits[-1]
        )
    assert has_zeros or is_whole or np.bincount(shading.classes).max() < 80


def test_gains_and_losses_part_at_zero_and_rare_categories_are_joined():
    shading = shade(Variable("change", values := np.linspace(-3, 9, 100)))
    is_red = np.array([color[1:3] > color[5:] for color in shading.colors])
    assert (is_red[shading.classes] == (values >= 0)).all()
    names = shade(Variable("kind", [f"k{at}" for at in range(30) for _ in range(at + 1)])).names
    assert names == [*(f"k{at}" for at in range(19, 30)), "19 others"]


def test_sizes_are_in_proportion_unless_that_would_hide_their_differences():
    counts = size(Variable("n", np.array([10, 40, 90])), 3, 1)
    assert counts.diameters_pt(counts.values) / counts.largest_pt == pytest.approx([1 / 3, 2 / 3, 1])
    magnitudes = size(Variable("m", np.array([5.5, 7, 9.1])), 3, 1)
    assert np.divide(*magnitudes.diameters_pt(np.array([9.1, 5.5]))) > 4 and [*magnitudes.key] == [*"6789"]
    assert [*size(Variable("s", ["large", "small", "medium"]), 3, 1).key] == ["small", "medium", "large"]


def test_a_choropleth_has_its_keys_colours_under_outlined_territories():
    corners = np.indices((5, 4)).reshape(2, -1) / 100
    layer = geopandas.GeoDataFrame(geometry=shapely.box(*corners + 1, *corners + 1.01), crs=4326)
    result = geo.cluster(layer, k=2)
    result.layer["rate"] = [np.nan, *range(1, 20)]  # It is added after the fit, and the rows are sorted.
    result.layer = result.layer.sort_values("rate", ascending=False)
    ax = result.plot(color_by="Rate", labels=False, centers=False)
    assert keys(ax)["Rate"] == ["1 to 4", "5 to 7", "8 to 11", "12 to 14", "15 to 19", "No data"]
    keyed = [to_hex(patch.get_facecolor()) for patch in ax.get_legend().legend_handles]
    assert colors_at(ax, corners.T + 1.005) == [keyed[-1], *np.repeat(keyed[:-1], [4, 3, 4, 3, 5])]
    assert drawn(ax, "territories edges") and keys(ax)[""] == ["Cluster"]


def test_a_column_of_the_clusters_colours_their_rows_and_sizes_their_centres():
    result = geo.cluster(EVENTS, k=3, stats={"loss": "sum"})
    ax = result.plot(color_by="n", size_by="loss_sum", territories=True)
    areas, totals = drawn(ax, "centers")[0].get_sizes(), np.sort(result.centers.loss_sum)[::-1]
    assert (np.diff(areas) < 0).all() and len(areas) == len(totals) and "Size: Loss sum" in keys(ax)
    assert keys(ax)["n"] == [*map(str, sorted(set(result.centers.n)))]
    assert drawn(ax, "territories edges") and not drawn(ax, "territories")


def test_categories_take_the_users_colours_and_a_series_goes_by_its_index():
    ax = geo.cluster(EVENTS, k=2).plot(color_by=EVENTS.kind[::-1], colors={"shop": "red"})
    assert keys(ax)["Kind"] == ["house", "shed", "shop", "No data"]
    (shops,) = [line for line in drawn(ax, "points") if line.get_color() == "#ff0000"]
    assert np.argsort(shops.get_xdata()).tolist() == np.argsort(PLACES[3::4, 0]).tolist()


def test_a_scene_brings_its_own_shading_and_overlays():
    shading = Shading("Strength", np.arange(60) % 3 - 1, ["Hot", "Cold"], ["red", "blue"], "Neither")
    square, track = shapely.box(10.06, 50, 10.08, 50.02), shapely.LineString(PLACES[:5])
    overlays = [
        Overlay("Moved", [square, shapely.Point(PLACES[0])], hatch="////"),
        Overlay("Track", [track], is_above=False),
        Overlay("", [square], Shading("Cells", np.array([0]), ["Busy"], ["#00ff00"]), opacity=1),
    ]
    ax = draw_map(scene := scene_of(PLACES, shading=shading, overlays=overlays))
    assert keys(ax) == {
        "Strength": ["Hot", "Cold", "Neither"],
        "Cells": ["Busy"],
        "": ["Centre", "Moved", "Track"],
    }
    assert colors_at(ax, [(10.07, 50.01)]) == ["#00ff00"] and drawn(ax, "hatching") and drawn(ax, "Track")
    assert n_points(ax) == 60 and n_points(draw_map(replace(scene, hides_rows=True), style="greyscale")) == 0


def test_panels_share_a_view_a_legend_and_their_colours():
    result = geo.cluster(EVENTS, k=3)
    whole = result.plot(panels="month", title="Title")
    panels = whole.child_axes
    assert [texts(ax, "heading") for ax in panels] == [["Jan"], ["Feb"], ["Mar"]]
    assert len({(ax.viewLim.bounds, *ax.bbox.size.round(3)) for ax in panels}) == 1
    assert legend_texts(whole) == {"0", "1", "2", "Centre"} and not any(ax.get_legend() for ax in panels)
    colors = np.array(geo.maps.cluster_colors(result.scene))[result.labels]
    for ax, month in zip(panels, ["Jan", "Feb", "Mar"], strict=True):
        counts = {line.get_color(): len(line.get_xdata()) for line in drawn(ax, "points")}
        assert counts == pd.Series(colors[EVENTS.Month == month]).value_counts().to_dict()


def test_a_panel_of_a_group_has_only_that_groups_clusters():
    panels = (
        geo.cluster(EVENTS, k=2, by="Month").plot(panels="Month", hulls=True, territories=True).child_axes
    )
    assert [len(drawn(ax, "centers")[0].get_xdata()) for ax in panels] == [2, 2, 2]
    assert [len(drawn(ax, "hulls")[0].get_paths()) for ax in panels] == [2, 2, 2]


def test_several_scenes_share_a_view_that_holds_them_all():
    west, east = (
        scene_of(PLACES, 2, names=["A", "B"]),
        scene_of(PLACES + np.array([0.1, 0]), 2, names=["A", "C"]),
    )
    whole = panel_figure({"Now": (west, {"size": "183mm"}), "Then": (east, {})}).axes[0]
    assert [text.get_text() for text in whole.get_legend().get_texts()] == ["A", "B", "C", "Centre"]
    for ax in whole.child_axes:
        assert sum(ax.viewLim.count_contains(line.get_xydata()) for line in drawn(ax, "points")) == 60


def test_a_series_has_safe_names_and_one_frame(tmp_path):
    values = ["../up", "a/b", "A:B", "con", None, "A much longer value, which needs two lines. " * 2]
    result = geo.cluster(EVENTS.assign(Area=values * 10), k=2)
    paths = result.save_maps(tmp_path / "{area}.png", size="89mm", dpi=60, title="In {area}", labels=False)
    assert set(paths) == set(tmp_path.iterdir()) and len({path.name.lower() for path in paths}) == 6
    assert {"-up", "_con", "No value"} < {path.stem for path in paths}
    images = [np.asarray(Image.open(path)) for path in paths]
    assert len({image.shape for image in images}) == 1 and len({image.tobytes() for image in images}) == 6
    assert (
        len({image[-28:].tobytes() + image[60:, :20].tobytes() for image in images}) == 1
    )  # Legend and degrees


def test_a_series_is_written_whole_or_not_at_all(tmp_path, monkeypatch):
    (tmp_path / "Jan.png").write_text("old")
    contents = iter([b"first", b"second"])
    monkeypatch.setattr(files, "figure_bytes", lambda *_, **__: next(contents))
    with pytest.raises(StopIteration):
        geo.cluster(EVENTS, k=2).save_maps(tmp_path / "{Month}.png")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_the_command_line_writes_a_series_and_replaces_none_of_it_unasked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    EVENTS.to_csv("in.csv", index=False)
    drawing = "--size 80mm --dpi 30 --style greyscale --no-labels --no-centers --color-by loss --size-by loss"
    assert not geocluster(f"run in.csv -k 2 -o out.csv --map {{Month}}.tif --legend below {drawing}").code
    assert sorted(path.stem for path in tmp_path.glob("*.tif")) == ["Feb", "Jan", "Mar"]
    assert not geocluster(f"map out.csv -o panels.png --panels Month --no-legend {drawing}").code
    assert "exists already" in geocluster(f"map out.csv -o {{Month}}.tif {drawing}").err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"color_by": "los"}, r"In color_by.*no column 'los'.*'loss'.*'n'"),
        ({"color_by": [1, 2]}, "one value for each of the 60 rows"),
        ({"color_by": "kind", "colors": ["red"]}, "3 classes, but colors"),
        ({"size_by": EVENTS.index.map("no. {}".format)}, "up to 7 categories"),
        ({"size_by": "n", "centers": False}, "leaves out"),
        ({"panels": "Month", "legend": "upper left"}, "With panels"),
    ],
)
def test_bad_columns(options, message):
    with pytest.raises(InputError, match=message):
        geo.cluster(EVENTS, k=2).plot(**options)


def test_a_series_needs_a_column_in_its_name_and_not_too_many_values(tmp_path):
    result = geo.cluster(pd.concat([EVENTS] * 2), k=2)
    with pytest.raises(InputError, match="one column in braces"):
        result.save_maps(tmp_path / "map.png")
    with pytest.raises(InputError, match="120 values, and the limit is 60"):
        result.save_map(tmp_path / "map.png", panels=np.arange(120))
