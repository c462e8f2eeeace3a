"""What a result and a comparison of k show."""

import numpy as np
import pytest
from matplotlib import pyplot
from sklearn.datasets import make_blobs
from sklearn.metrics import silhouette_score
from support.command_line import metres_to_centers, shops

import geocluster as geo
from geocluster.errors import InputError


@pytest.fixture(autouse=True)
def _close_figures():
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


def test_users_text_stays_text():
    table = shops()[12:22].drop(columns="town").assign(**{"<b>": "<img src=x>\x1b[2J"})
    result = geo.cluster(table, k=2, by="<b>")
    html = result._repr_html_()
    assert html.count("<img") == 1
    assert "<th>&lt;b&gt;</th>" in html
    assert "<td>&lt;img src=x&gt; [2J</td>" in html
    assert "\x1b" not in repr(result)


def test_a_long_table_is_cut_short():
    rows = np.column_stack([np.arange(50), np.zeros(50)])
    assert repr(geo.cluster(rows, k=40, order="lonlat")).endswith("... and 10 more")


def test_a_fit_can_be_watched():
    result = geo.cluster(shops()[12:22], k=2, order="latlon", effort="none")
    assert list(result.plot_history().lines[0].get_ydata()) == list(result.model.history_)
    ax = result.plot_center_paths()
    starts = next(line for line in ax.lines if line.get_gid() == "starts").get_xydata()
    drawn = ax.projection.as_geodetic().transform_points(ax.projection, *starts.T)[:, 1::-1]
    np.testing.assert_allclose(drawn, result.model.center_path_[0], atol=1e-5)
    with pytest.raises(InputError, match="'kmeans' has no"):
        result.plot_eigenvalues()


def test_spectral_plots_skip_rows_with_no_location():
    table = shops()[12:22]
    table.loc[12, "lat"] = np.nan
    result = geo.cluster(table, k=2, method="spectral")
    assert list(result.plot_eigenvalues().lines[0].get_ydata()) == list(result.model.eigenvalues_)
    assert any(artist.get_gid() == "graph" for artist in result.plot_graph().get_children())


def test_choose_k_scores_as_scikit_learn_does_on_pyprojs_matrix():
    table = shops()
    choice = geo.choose_k(table, k=range(2, 6))
    expected = silhouette_score(metres_to_centers(table, table), table.town, metric="precomputed")
    assert choice.best == 3
    assert choice.table.set_index("k").silhouette[3] == pytest.approx(expected, abs=1e-4)
    assert choice.table.best.tolist() == [False, True, False, False]
    assert choice.plot().axes[1].get_title() == "Recommended: k = 3"
    assert choice.plot_silhouettes().get_title() == "k = 3"
    assert choice.reason in repr(choice)


def test_every_view_says_when_there_are_no_natural_clusters(caplog):
    rows = np.random.default_rng(0).random((60, 2))
    choice = geo.choose_k(rows, order="lonlat")
    assert geo.cluster(rows, k="auto", order="lonlat").n_clusters == choice.best
    assert (choice.clear, choice.summary()["clear"], choice.table.elbow.any()) == (False, False, False)
    for text in repr(choice), choice._repr_html_(), choice.plot().get_suptitle(), caplog.text:
        assert "no natural clusters" in text


def test_choose_k_on_blobs():
    rows, _ = make_blobs(150, centers=3, cluster_std=0.5, random_state=0)
    assert geo.choose_k(rows, metric="euclidean").best == 3


@pytest.mark.parametrize(("options", "message"), [({"by": "town"}, "auto"), ({"method": "dbscan"}, "no k")])
def test_choose_k_refuses(options, message):
    with pytest.raises(InputError, match=message):
        geo.choose_k(shops(), **options)
