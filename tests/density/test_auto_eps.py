import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.metrics import adjusted_rand_score
from support.contract import WGS84

import geocluster as geo


def around_180(xy_m):
    n = len(xy_m)
    lon, lat, _ = WGS84.fwd([180] * n, [60] * n, np.degrees(np.arctan2(*xy_m.T)), np.hypot(*xy_m.T))
    return pd.DataFrame({"lon": lon, "lat": lat})


def planted(seed, spreads, n_each, n_noise):
    """Clusters on a circle, among even noise in a square of side 2. Noise has the label -1."""
    rng, angles = np.random.default_rng(seed), np.linspace(0, 2 * np.pi, len(spreads), endpoint=False)
    labels = np.arange(len(spreads)).repeat(n_each)
    xy = 0.7 * np.column_stack([np.cos(angles), np.sin(angles)])[labels]
    xy += rng.normal(size=xy.shape) * np.array(spreads)[labels, None]
    return np.vstack([xy, rng.uniform(-1, 1, (n_noise, 2))]), np.append(labels, [-1] * n_noise)


@pytest.mark.parametrize("scale_m", [100, 1e4, 2e6])
@pytest.mark.parametrize(
    ("spreads", "n_each", "n_noise", "min_samples"),
    [
        ([0.02] * 5, 200, 1000, 10),
        ([0.01] * 8, 80, 150, 5),
        ([0.002] * 3, 60, 8000, 10),
        ([0.0005, 0.004, 0.03] * 2, 300, 1000, 15),
        ([0.03] * 4, 1000, 4000, 50),
        ([0.05] * 3, 300, 0, 10),
    ],
)
def test_planted_clusters_are_found(scale_m, spreads, n_each, n_noise, min_samples):
    xy, expected = planted(int(scale_m), spreads, n_each, n_noise)
    labels = geo.DBSCAN("auto", min_samples).fit_predict(around_180(scale_m * xy))
    assert (
        adjusted_rand_score(labels, expected) > 0.88 and len(spreads) <= labels.max() + 1 <= len(spreads) + 1
    )


@pytest.mark.parametrize(
    ("n", "min_samples"), [(3, 5), (60, 4), (500, 5), (500, 50), (5000, 3), (20_000, 20)]
)
def test_even_scatter_has_no_scale(n, min_samples, caplog):
    rows = around_180(1e4 * planted(n, [1], 0, n)[0])
    assert geo.cluster(rows, method="dbscan", eps="auto", min_samples=min_samples).n_clusters == 0
    assert "no scale stands out" in caplog.text


def test_weights_are_not_taken_for_clusters(caplog):
    weights = np.random.default_rng(0).lognormal(0, 1.5, 3000)
    geo.DBSCAN("auto", 60).fit(around_180(1e4 * planted(0, [1], 0, 3000)[0]), sample_weight=weights)
    assert "no scale stands out" in caplog.text


def test_each_group_has_the_length_that_the_notice_gives(caplog, tmp_path):
    xy = planted(0, [0.02] * 3, 100, 200)[0]
    rows = pd.concat([around_180(1e3 * xy).assign(town="a"), around_180(1e5 * xy + 1e6).assign(town="b")])
    result = geo.cluster(rows, method="dbscan", eps="auto", min_samples=10, by="town")
    for town, eps in re.findall(r"For '(\w)'.* ([\d.]+k?m)\b", caplog.text):
        model = geo.DBSCAN(eps, 10).fit(rows[rows.town == town])
        assert model.labels_.tolist() == result.model[town].labels_.tolist()
        assert result.centers.eps_m[result.centers.town == town].tolist() == [pytest.approx(model.eps_)] * 3
    result.save_bundle(tmp_path / "out.gpkg")
    for each in (result, geo.load(tmp_path / "out.gpkg")):
        far = around_180(np.array([[700, 0], [700, 400]])).assign(town="a")
        assert (each.assign(far).cluster >= 0).tolist() == [True, False]
        ax = each.plot_distances(Figure().add_subplot())
        assert [line.get_ydata()[0] for line in ax.lines[1::2]] == each.centers.eps_m.unique().tolist()


def test_the_curve_is_pyprojs():
    rows = around_180(1e4 * planted(0, [0.02], 50, 50)[0])
    table = np.array([geo.distance(rows, rows[at : at + 1]) for at in range(100)])
    ax = geo.cluster(rows, method="dbscan", eps="500m", min_samples=4).plot_distances(Figure().add_subplot())
    np.testing.assert_allclose(ax.lines[0].get_ydata(), np.sort(np.sort(table)[:, 3]), rtol=1e-6)


@pytest.mark.parametrize("options", [{"time": "lat", "eps_time": 1}, {"network": "roads.gpkg"}])
def test_refusals(options):
    with pytest.raises(geo.InputError, match="as a length"):
        geo.cluster(around_180(np.eye(2)), method="dbscan", eps="auto", **options)
