import cartopy.crs as ccrs
import numpy as np
import pytest
from scipy import sparse
from support.scenes import WGS84, drawn, scatter, scene_of, sixteen_points

from geocluster import maps
from geocluster.errors import InputError

TOWN = scene_of(scatter((180, 0), 3e3, 12), 2)
PATHS = np.stack([TOWN.centers + shift for shift in (0.05, 0.01, 0)])


def degrees(ax, xy):
    return ccrs.PlateCarree().transform_points(ax.projection, *xy.T)[:, :2]


def test_history(tmp_path):
    ax = maps.plot_history([9, 5, 4], objective="$\\oops$")
    assert ax.lines[0].get_xydata().tolist() == [[1, 9], [2, 5], [3, 4]]
    maps.save_figure(ax, tmp_path / "curve.svg")
    assert "<svg" in (tmp_path / "curve.svg").read_text(encoding="utf-8")
    with pytest.raises(InputError, match="must end in"):
        maps.save_figure(ax, tmp_path / "curve.html")


def test_eigenvalues_mark_those_used():
    used, unused, _ = maps.plot_eigenvalues([0.4, 0, 0, 0.3], 2).lines
    assert (used.get_ydata().tolist(), unused.get_ydata().tolist()) == ([0, 0], [0.3, 0.4])


def test_k_choice_marks_the_elbow_and_the_best():
    left, right = maps.plot_k_choice([1, 2, 3], [9, 3, 2], [np.nan, 0.5, 0.7], 3, 2).axes
    assert (left.get_title(), right.get_title()) == ("Elbow: k = 2", "Recommended: k = 3")
    assert right.lines[0].get_ydata()[1:].tolist() == [0.5, 0.7]


def test_k_choice_says_when_there_are_no_natural_clusters():
    figure = maps.plot_k_choice([2, 3], [3, 2], [0.3, 0.4], 3, None, clear=False)
    assert [ax.get_title() for ax in figure.axes] == ["No elbow", "Highest: k = 3"]
    assert figure.get_suptitle() == "The data has no natural clusters"


def test_silhouettes_are_sorted_within_clusters():
    ax = maps.plot_silhouettes([0.1, 0.9, -0.2, 0.6, 0.0], [0, 0, 1, 1, -1])
    assert [bars.get_data().values.tolist() for bars in ax.patches] == [[0.9, 0.1], [0.6, -0.2]]
    assert ax.lines[0].get_xdata()[0] == pytest.approx(0.35)


def test_center_paths_stop_at_a_step_and_the_view_holds_the_seeds():
    ax = maps.plot_center_paths(TOWN, PATHS, step=1)
    assert degrees(ax, drawn(ax, "centers")[0].get_xydata()) % 360 == pytest.approx(PATHS[1] % 360)
    assert ax.viewLim.count_contains(drawn(ax, "starts")[0].get_xydata()) == 2


def test_steps_as_small_multiples():
    figure = maps.plot_center_paths(TOWN, PATHS, step=[0, -1])
    assert [ax.get_title() for ax in figure.axes] == ["Start", "Step 2"]
    with pytest.raises(InputError, match="steps 0 to 2"):
        maps.plot_center_paths(TOWN, PATHS, step=3)


def test_graph_edges_are_geodesics():
    scene = scene_of([(140, 36), (-122, 38), (170, 10)], 1)
    ax = maps.plot_graph(scene, sparse.csr_array([[1, 1, 0], [1, 1, 0], [0, 0, 1]]), basemap=False)
    (edges,) = drawn(ax, "graph")
    lon, lat = degrees(ax, edges.get_paths()[0].vertices).T
    assert lat.max() > 48
    assert WGS84.line_length(lon, lat) == pytest.approx(WGS84.inv(140, 36, -122, 38)[2], rel=1e-3)
    with pytest.raises(InputError, match="3 by 3"):
        maps.plot_graph(scene, np.eye(2))


def test_comparison_has_the_world_and_both_poles_in_each_row():
    figure = maps.plot_comparison({"One": sixteen_points(), "Two": sixteen_points()}, basemap=False)
    assert [ax.get_title() for ax in figure.axes] == [
        "One",
        "North Pole",
        "South Pole",
        "Two",
        "North Pole",
        "South Pole",
    ]
    assert [len(drawn(ax, "centers")[0].get_xdata()) for ax in figure.axes[:3]] == [4, 1, 1]
