from dataclasses import replace

import cartopy.crs as ccrs
import geopandas
import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from matplotlib import pyplot
from matplotlib.colors import to_hex, to_rgb
from pyproj import Geod
from support.scenes import (
    WGS84,
    clouds,
    colors_at,
    drawn,
    legend_texts,
    project,
    scatter,
    scene_of,
    sixteen_points,
    texts,
)
from support.web import QUARTER_COLORS, serve

from geocluster.errors import InputError
from geocluster.maps import Scene, draw_map, style, tiles
from geocluster.maps.framing import choose_view

WORLD = scatter((0, 0), 1.9e7, 12)


@pytest.mark.parametrize(
    ("points", "projection", "land", "sea"),
    [
        (WORLD, "world", [(10, 23), (-100, 40), (134, -24), (60, -78)], [(-35, 30), (-150, 0), (51, 41.5)]),
        (WORLD, "pacific", [(10, 23), (-45, 72), (134, -24)], [(-40, 30), (180, 0)]),
        (scatter((-3, 40), 7e5, 30, layout="ring"), None, [(-5, 41)], [(2, 38), (-5, 45)]),
        (scatter((174.8, -41.3), 2e5, 30, layout="ring"), None, [(175.7, -41)], [(174, -40.2)]),
        (scatter((-58, -34), 6e6, 30, layout="ring"), None, [(-55, -10)], [(-30, -40), (-90, -30)]),
        (scatter((180, -17), 4e5, 30, layout="ring"), None, [(178, -17.8)], [(-179.5, -15), (179.5, -19.5)]),
        (scatter((0, 90), 3e6, 30, layout="ring"), None, [(-40, 75), (100, 70)], [(179, 85), (0, 72)]),
        (scatter((0, -90), 3e6, 30, layout="ring"), None, [(180, -87), (0, -90)], [(-40, -70), (180, -70)]),
        (WORLD, ccrs.LambertAzimuthalEqualArea(-3, 40), [(10, 23), (-55, -10)], [(-35, 30), (70, -20)]),
        (WORLD, "robinson", [(10, 23), (60, -78)], [(-35, 30), (-150, 0)]),
        (scatter((-2, 54), 4e5, 30, layout="ring"), "EPSG:27700", [(-1.5, 52.5)], [(2, 55)]),
    ],
    ids=[
        "world",
        "pacific",
        "spain",
        "wellington",
        "buenos-aires",
        "fiji",
        "arctic",
        "antarctic",
        "own-laea",
        "own-name",
        "own-crs",
    ],
)
def test_land_is_land_and_sea_is_sea(points, projection, land, sea):
    ax = draw_map(scene_of(points), projection=projection, places=False)
    assert colors_at(ax, land + sea) == [style.LAND] * len(land) + [style.SEA] * len(sea)
    shown = np.vstack([line.get_xydata() for line in drawn(ax, "points")])
    assert np.sort(shown, axis=0) == pytest.approx(np.sort(project(ax, points), axis=0), abs=200)
    assert ax.patch.contains_points(ax.transData.transform(shown)).all()


@given(clouds([1, 2, 30], [0.01, 1, 300, 5e4, 2e6, 6e6, 1.9e7]))
@settings(max_examples=30)
def test_the_view_holds_every_point(points):
    view = choose_view(scene_of(points, 1), None, points)
    xy = view.projection.transform_points(ccrs.Geodetic(), *points.T)[:, :2]
    assert shapely.dwithin(view.outline, shapely.points(xy), view.extent.max() * 1e-4).all()


def test_views_suit_the_data():
    def view_of(points, k=2):
        view = choose_view(scene_of(points, k), None, np.asarray(points, float))
        return view.kind, round(view.projection.proj4_params["lon_0"])

    assert view_of([(179, 0), (-179, 1)], 1) in [("local", 180), ("local", -180)]
    assert view_of([(0, 80), (120, 70), (-120, 75)]) == ("polar", 0)
    assert view_of([(0, 50), (-100, 40), (140, -30)], 3) == ("world", 0)
    assert view_of([(175, -20), (-70, -30), (-175, -20), (100, 0), (-150, 60)]) == ("custom", -165)
    assert view_of([(175, -20), (-70, -30), (10, 50), (-175, -20), (-80, 0), (100, 0), (-128, -25)], 3) == (
        "world",
        150,
    )


def test_polar_clusters_on_a_world_map_get_insets():
    ax = draw_map(sixteen_points())
    assert [texts(inset, "center label") for inset in ax.child_axes] == [["1"], ["0"]]
    assert sorted(texts(ax, "center label")) == list("0123")
    assert not drawn(ax, "scale bar")


def test_street_scale_is_clean_and_its_scale_bar_is_true():
    ax = draw_map(scene_of(scatter((174.78, -41.29), 900, 20)))
    assert not drawn(ax, "coast")
    ends = ccrs.PlateCarree().transform_points(ax.projection, *drawn(ax, "scale bar")[0].get_xydata()[1:3].T)
    assert texts(ax, "scale") == [f"{WGS84.inv(*ends[0, :2], *ends[1, :2])[2]:.0f} m"]


def test_graticule_labels_stand_at_their_lines():
    ax = draw_map(scene_of(scatter((180, -17), 3e5, 20)), basemap=False)
    labels = drawn(ax, "graticule label")
    assert {"180°", "179°W", "179°E", "17°S"} <= set(texts(ax, "graticule label"))
    for label in labels:
        lon, lat = ccrs.PlateCarree().transform_point(*label.get_position(), ax.projection)
        number, side = label.get_text().split("°")
        assert abs(lat if side == "S" else lon) == pytest.approx(float(number), abs=0.01)


def test_noise_is_grey_and_the_legend_counts_located_rows():
    scene = Scene([(0, 0), (0.1, 0), (0, 0.1), (np.nan, np.nan)], [0, 0, -1, -1], [(0.05, 0)])
    ax = draw_map(scene)
    assert legend_texts(ax) == {"0 (2)", "Noise (1)", "Centre"}
    assert colors_at(ax, [(0, 0.1)]) == [style.NOISE]
    assert legend_texts(draw_map(Scene([(0, 0), (0.1, 0)], [-1, -1], []))) == {"Noise (2)"}


def test_many_clusters_are_counted_and_everything_fits_the_figure():
    ax = draw_map(scene_of(scatter((0, 0), 1e4, 200), 40, title="Title"))
    assert ax.get_legend().get_title().get_text() == "40 clusters of 200 points"
    box = ax.get_tightbbox()
    assert ax.figure.bbox.contains(box.x0, box.y0) and ax.figure.bbox.contains(box.x1, box.y1)


def test_a_small_figure_wraps_its_title_and_gives_its_room_to_the_map():
    figure = pyplot.figure(figsize=(3.5, 3), layout="constrained")
    scene = scene_of(
        scatter((0, 0), 1e4, 60, layout="line") * [1, 0.1], 20, title="A long title, for $5 or $6. " * 3
    )
    ax = draw_map(scene, figure.add_subplot())
    figure.canvas.draw()
    assert len(legend_texts(ax)) == 21 and ax.bbox.width > 0.8 * figure.bbox.width
    assert ax.title.get_window_extent().width <= figure.bbox.width


def test_territories_on_the_whole_worlds_land():
    ax = draw_map(scene_of(WORLD, 2), territories="land", basemap=False)
    assert [color == "#ffffff" for color in colors_at(ax, [(10, 23), (-35, 30)])] == [False, True]


def test_marker_area_follows_weight():
    scene = scene_of(scatter((0, 0), 1e3, 3), weights=[1, 4, 2], weight_name="Sales")
    ax = draw_map(scene, size_by_weight=True)
    sizes = drawn(ax, "points")[0].get_sizes()
    assert sizes / sizes[-1] == pytest.approx([4, 2, 1])
    assert "Sales" in " ".join([*legend_texts(ax), ax.get_legend().get_title().get_text()])


def test_shapes_are_drawn_as_themselves_across_180():
    island = shapely.Polygon(
        [(179, 0), (-179, 0), (-179, 1), (179, 1)], [[(179.2, 0.2), (179.6, 0.2), (179.6, 0.8)]]
    )
    shapes = [island, shapely.LineString([(179, -1), (-179, -1)]), shapely.Point(180, 2)]
    ax = draw_map(Scene([(180, 0.5), (180, -1), (180, 2)], [0, 1, 1], [], shapes=shapes), basemap=False)
    west, east, hole = colors_at(ax, [(179.8, 0.5), (-179.5, 0.5), (179.5, 0.4)])
    assert west == east != hole == "#ffffff"
    assert np.ptp(drawn(ax, "lines")[0].get_paths()[0].vertices[:, 0]) == pytest.approx(222_600, rel=0.01)
    assert sum(len(line.get_xdata()) for line in drawn(ax, "points")) == 1


def test_hulls_territories_and_spokes():
    points = [(-4, 40), (1, 39), (-7, 42), (-7, 38), (3, 41), (3, 37)]
    ax = draw_map(scene_of(points, 2), territories="land")
    west, east, sea = colors_at(ax, [(-5, 39), (-1, 38.5), (1, 37.8)])
    assert len({west, east, sea, style.LAND}) == 4 and np.ptp(to_rgb(sea)) < 0.02
    ax = draw_map(scene_of(points, 2), hulls=True, spokes=True, basemap=False)
    assert [color == "#ffffff" for color in colors_at(ax, [(-6, 40), (-1, 40)])] == [False, True]
    assert sum((path.codes == path.MOVETO).sum() for path in drawn(ax, "spokes")[0].get_paths()) == 4


def test_own_basemap_and_other_planets():
    block = geopandas.GeoSeries([shapely.box(0, 0, 1000, 1000)], crs=3857)
    ax = draw_map(scene_of([(-0.01, -0.01), (0.02, 0.02)], 1), basemap=block)
    assert [color == "#ffffff" for color in colors_at(ax, [(0.005, 0.005), (0.015, 0)])] == [False, True]
    assert not drawn(draw_map(scene_of(WORLD, geod=Geod(a=3_396_190, b=3_376_200))), "land")


def test_tiles_lie_where_they_belong(monkeypatch):
    monkeypatch.setattr(tiles, "_IMAGE_PIXELS", 400)
    scene = scene_of(scatter((180, 0), 5e4, 8, layout="ring"))
    with serve() as address:
        ax = draw_map(scene, tiles=address + "/tiles/{z}/{x}/{y}")
        with pytest.raises(InputError, match=r"Could not get tiles from 127\.0\.0\.1: HTTP Error 404"):
            draw_map(scene, tiles=address + "/none/{z}/{x}/{y}")
    expected = [to_hex(np.divide(QUARTER_COLORS[quarter], 255)) for quarter in [(1, 0), (0, 1)]]
    assert colors_at(ax, [(179.98, 0.02), (-179.98, -0.02)]) == expected


def test_own_axes(caplog):
    scene = scene_of(scatter((10, 50), 2e4, 9))
    figure, (left, right) = pyplot.subplots(1, 2)
    ax = draw_map(scene, left)
    assert ax is left and figure.axes == [right, ax] and ax.get_position().x1 < 0.5
    right.plot([0, 1])
    with pytest.raises(InputError, match="no projection"):
        draw_map(scene, right)

    framed = pyplot.figure().add_subplot(projection=ccrs.PlateCarree())
    framed.set_extent([10, 10.5, 50, 50.5])
    assert draw_map(scene, framed).get_extent() == pytest.approx([10, 10.5, 50, 50.5])
    assert "outside the chosen view" in caplog.text


def test_planar_data_is_an_ordinary_scatter():
    ax = draw_map(Scene([[500, 0, 7], [900, 300, 7]], [0, 1], [[500, 0, 7], [900, 300, 7]], planar=True))
    assert not hasattr(ax, "projection")
    assert drawn(ax, "centers")[0].get_xydata().tolist() == [[500, 0], [900, 300]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"colour": "red"}, "no option 'colour'"),
        ({"projection": "flat"}, "a cartopy projection"),
        ({"projection": "local"}, "too widely spread"),
        ({"size_by_weight": True}, "needs weights"),
        ({"hulls": "round"}, "'concave'"),
        ({"territories": "sea"}, "'land'"),
        ({"basemap": "roads.shp"}, "GeoDataFrame"),
        ({"tiles": "osm"}, "URL"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(InputError, match=message):
        draw_map(scene_of(WORLD), **{"basemap": False, **options})


def test_bad_scenes():
    with pytest.raises(InputError, match="12 points but 1 labels"):
        replace(scene_of(WORLD), labels=[0])
    with pytest.raises(InputError, match="nothing to map"):
        Scene([(np.nan, np.nan)], [-1], [])
