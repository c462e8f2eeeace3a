"""What makes a map fit to send: names, totals, sites, towns, captions, colours and extents."""

from dataclasses import replace
from itertools import combinations

import cartopy.crs as ccrs
import numpy as np
import pytest
import shapely
from matplotlib import pyplot
from matplotlib.colors import to_hex
from matplotlib.lines import Line2D
from matplotlib.text import Text
from support.scenes import WGS84, colors_at, drawn, legend_texts, project, scatter, scene_of, texts

from geocluster.errors import InputError
from geocluster.maps import Scene, cluster_colors, draw_map, explore, save_map
from geocluster.shapes import best_known_places, cluster_territories

GERMANY = scene_of(scatter((10, 51), 4e5, 60), 3, names=["North", "South", "Süd $a$"])
TOWN = scatter((10, 50), 2e3, 30)


def test_the_legend_has_names_and_readable_totals():
    weights = [1e6, 2e5, 45_678, 7]
    scene = Scene(TOWN[:4], [0, 0, 1, -1], [], weights, names=["North", "South"], weight_name="people")
    ax, expected = draw_map(scene), {"North (1.2M)", "South (45.7k)", "Noise (7)"}
    assert legend_texts(ax) == expected and ax.get_legend().get_title().get_text() == "Cluster (people)"
    html = explore(scene).html
    assert all(text in html for text in ("North (1,200,000)", "South (45,678)", "Total: 1,245,685"))


def test_sites_and_roads_have_their_own_symbols_and_entries():
    roads = [shapely.LineString(TOWN[5:8])]
    scene = Scene(
        TOWN[:3],
        [0, 1, -1],
        TOWN[3:5],
        existing=[1],
        rejected=TOWN[8:],
        network=roads,
        noise_name="Out of reach",
    )
    ax, entries = (
        draw_map(scene),
        {"Existing site", "New site", "Site not chosen", "Network", "Out of reach (1)"},
    )
    assert entries <= legend_texts(ax)
    symbols = [drawn(ax, name)[0] for name in ("centers", "existing", "rejected")]
    assert [len(line.get_xdata()) for line in symbols] == [1, 1, 22]
    assert len({line.get_marker() for line in symbols}) == 3
    assert ax.patch.contains_points(ax.transData.transform(symbols[2].get_xydata())).all()
    assert len(drawn(ax, "network")[0].get_paths()[0]) >= 3
    html = explore(scene).html
    assert all(entry in html for entry in entries)


def test_territories_follow_labels_that_are_not_the_nearest_centres():
    places = np.array([(10 + step / 100, 50) for step in range(4)])
    scene = Scene(places, [0, 1, 0, -1], places[:2], weights=[1] * 4)
    table = cluster_territories(*places.T, scene.labels, geod=WGS84)
    for territories in (True, table):
        ax = draw_map(scene, territories=territories, basemap=False, colors=["red", "blue"])
        first, second, third, noise = colors_at(ax, places + np.array([0, 0.003]))
        assert first == third != second and noise == "#ffffff"


def test_polygons_show_their_dissolved_outlines():
    shapes = [shapely.box(x / 100, 0, (x + 1) / 100, 0.01) for x in range(3)]
    scene = Scene(shapely.get_coordinates(shapely.centroid(shapes)), [0, 0, 1], [], shapes=shapes)
    paths = drawn(draw_map(scene, territories=True), "territories edges")[0].get_paths()
    rings = [shapely.LineString(ring) for path in paths for ring in path.to_polygons()]
    assert sorted(ring.length for ring in rings) == pytest.approx([4 * 1110, 6 * 1110], rel=0.01)
    assert "Territories" in explore(scene, territories=True).html


@pytest.mark.parametrize("size", [(8, 7), (4, 3.5)])
def test_labels_collide_with_nothing(size):
    figure = pyplot.figure(figsize=size, layout="constrained")
    ax = draw_map(GERMANY, figure.add_subplot(), territories="countries", places=40)
    figure.canvas.draw()
    assert len(texts(ax, "town")) > 4 and drawn(ax, "states") and drawn(ax, "rivers")
    labels = [label for name in ("town", "center label", "scale") for label in drawn(ax, name)]
    boxes = [Text.get_window_extent(label).padded(-1) for label in labels]
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))
    assert all(ax.bbox.contains(*corner) for box in boxes for corner in box.corners())
    symbols = np.vstack([line.get_xydata() for name in ("centers", "towns") for line in drawn(ax, name)])
    assert not any(box.count_contains(ax.transData.transform(symbols)) for box in boxes)


def test_towns_are_chosen_by_scale():
    assert "Berlin" in texts(draw_map(GERMANY), "town") and '"Berlin"' in explore(GERMANY).html
    assert len(texts(draw_map(GERMANY, places=2), "town")) == 2
    world = draw_map(scene_of(scatter((0, 0), 1.9e7, 12)))
    assert not drawn(world, "town") and not drawn(world, "states")
    assert not drawn(draw_map(GERMANY, places=False), "town")


def test_ordinary_axes_become_the_map_and_follow_a_new_extent(tmp_path):
    figure, axes = pyplot.subplots(1, 2, layout="constrained", sharex=True, figsize=(9, 4))
    scene = scene_of(scatter((0, 0), 1.9e7, 2_000), 4)
    assert draw_map(scene, axes[0], legend=False, colors=["red"] * 4) is axes[0]
    axes[0].set_title("Mine")
    axes[0].set_extent([-10, 30, 35, 60], ccrs.PlateCarree())
    figure.savefig(tmp_path / "map.png")
    figure.canvas.draw()
    rows, columns = np.nonzero(
        (np.asarray(figure.canvas.buffer_rgba())[::-1, :, :3] == (255, 0, 0)).all(axis=2)
    )
    assert 0 < len(rows) == axes[0].bbox.padded(1).count_contains(np.column_stack([columns, rows]))
    assert "50°N" in texts(axes[0], "graticule label") and "120°E" not in texts(axes[0], "graticule label")
    assert "Madrid" in texts(axes[0], "town") and len(texts(axes[0], "center label")) < 4


@pytest.mark.parametrize("extent", [(5, 45, 8, 47), "5, 45, 8, 47", shapely.box(5, 45, 8, 47)])
def test_an_extent_crops_the_map(extent):
    assert draw_map(GERMANY, extent=extent).get_extent(ccrs.PlateCarree()) == pytest.approx(
        [5, 8, 45, 47], abs=0.2
    )


def test_an_extent_by_name_or_across_180():
    west, east, south, north = draw_map(GERMANY, extent="USA").get_extent(ccrs.PlateCarree())
    assert -140 < west < -124 and -67 < east < -55 and 18 < south < 25 and 49 < north < 55
    ax = draw_map(GERMANY, extent=(179, -17, -179, -16))
    assert np.ptp(ax.get_xlim()) == pytest.approx(WGS84.inv(179, -16, -179, -16)[2], rel=0.01)


def test_colours_are_shared_and_can_be_chosen():
    assert cluster_colors(GERMANY, "red, #00f,green")[:3] == ["#ff0000", "#0000ff", "#008000"]
    assert cluster_colors(GERMANY, "viridis")[::2] == ["#440154", "#fde725"]
    assert cluster_colors(GERMANY, pyplot.get_cmap("tab10"))[1] == to_hex("tab:orange")
    chosen = cluster_colors(GERMANY, {"South": "black", 2: (1, 0, 0)})
    assert chosen[:3] == [cluster_colors(GERMANY)[0], "#000000", "#ff0000"]
    ax = draw_map(GERMANY, colors={"South": "black", 2: (1, 0, 0)})
    assert [line.get_color() for line in drawn(ax, "points")] == chosen[:3]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"colors": ["red"]}, "3 clusters, but colors"),
        ({"colors": "viridian"}, "neither a colour nor a colormap"),
        ({"colors": {"West": "red"}}, "no cluster's name"),
        ({"extent": "Germny"}, "Is it 'Germany'"),
        ({"extent": (5, 47, 8, 45)}, "west, south, east and north"),
        ({"extent": (5, 47)}, "west, south, east and north"),
        ({"places": "many"}, "number of towns"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(InputError, match=message):
        draw_map(GERMANY, **options)


def test_captions_fit_and_stay_text():
    captions = {
        "title": "Title",
        "subtitle": "A <b>long</b> $subtitle$. " * 8,
        "credit": "Data: {{ ours }}. " * 12,
    }
    for scene in (GERMANY, replace(GERMANY, planar=True)):
        ax = draw_map(scene, **captions)
        ax.figure.canvas.draw()
        boxes = [
            each.get_window_extent() for each in (ax.title, *drawn(ax, "subtitle"), ax, *drawn(ax, "credit"))
        ]
        assert all(upper.y0 >= lower.y1 for upper, lower in combinations(boxes, 2))
        assert all(ax.figure.bbox.contains(*corner) for box in boxes for corner in box.corners())
    html = explore(GERMANY, **captions).html
    assert "{{ ours }}" in html and "<b>long" not in html


def test_pdf_text_is_real_text(tmp_path):
    with pyplot.rc_context({"pdf.compression": 0}):
        save_map(GERMANY, tmp_path / "map.pdf")
    pdf = (tmp_path / "map.pdf").read_bytes()
    assert b"/Type3" not in pdf and b"/CIDFontType2" in pdf
    assert b"DejaVuSans-Bold" in pdf  # Only the centres' labels, which have halos, are bold.


def test_clusters_are_named_after_their_best_known_places():
    def names(places, labels, **options):
        return best_known_places(*np.transpose(places), labels, geod=WGS84, **options)

    el_paso, at_sea = (-106.49, 31.77), (175, -22)
    assert names([el_paso, at_sea, (0, 0)], [0, 2, -1]) == {0: "El Paso", 2: "SW of Nandi"}
    assert names([(-106.45, 31.78)], [0]) == {0: "6 km E of El Paso"}
    london = [(-0.12, 51.5), (-0.12, 51.56), (-0.02, 51.5), (-0.01, 51.5)]
    expected = ["Central London", "6 km N of London", "7 km E of London", "8 km E of London"]
    assert list(names(london, range(4)).values()) == expected
    shapes = [shapely.box(2, 44, 3, 49), shapely.box(3, 48, 4, 49)]
    assert names([(2.5, 46.5), (3.5, 48.5)], [0, 1], shapes=shapes)[0] == "Paris"


@pytest.mark.parametrize("spread_m", [1e4, 6e4])
def test_a_small_map_labels_its_own_town_first(spread_m):
    scene = scene_of(scatter((-2.24, 53.48), spread_m, 400))
    assert [text.get_text() for text in drawn(draw_map(scene, places=1), "town")] == ["Manchester"]
    assert drawn(draw_map(scene), "town")[0].get_text() == "Manchester"


def test_many_markers_keep_areas_in_proportion_to_their_weights():
    places = scatter((10, 51), 4e5, 6_000)
    weights = np.random.default_rng(0).uniform(1, 9, len(places))
    ax = draw_map(scene_of(places, weights=weights), size_by_weight=True, basemap=False)
    exact, *stamped = sorted(drawn(ax, "points"), key=lambda artist: isinstance(artist, Line2D))
    xy = np.vstack([exact.get_offsets(), *(line.get_xydata() for line in stamped)])
    sizes_pt = [np.sqrt(exact.get_sizes()), *([line.get_ms()] * len(line.get_xdata()) for line in stamped)]
    sizes_pt = np.concatenate(sizes_pt)[np.argsort(xy[:, 0])]
    weights = weights[np.argsort(project(ax, places)[:, 0])]
    assert sizes_pt == pytest.approx(sizes_pt.max() * np.sqrt(weights / weights.max()), abs=0.101)
