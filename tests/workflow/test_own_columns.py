"""A method's own columns, of each type: through renumbering, groups, a bundle and edits."""

import sys
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from support.command_line import shops

import geocluster as geo
from geocluster.algorithms.estimator import Fit
from geocluster.geometry.measures import cluster_means
from geocluster.methods import METHODS
from geocluster.methods.base import Method

ROWS = shops().assign(side=["left", "right"] * 15)
ROWS.loc[4, "lat"] = np.nan
OF_ROWS, OF_CLUSTERS = ["z_score", "rank", "is_north", "spot"], ["cases", "llr", "kind", "start"]


def fit_bands(method, sample):
    """The pole is cluster 0 and the lightest. Oslo is noise, and has columns all the same."""
    lat = sample.space.coordinates(sample.points)[:, 1]
    labels = np.select([lat < -80, lat < 0], [0, 1], -1)
    rows = [lat, lat.astype(int), lat > 0, np.where(lat > 0, "hot", "cold")]
    clusters = [np.bincount(labels + 1)[1:], [0.5, np.nan], ["pole", "tropics"], np.array([0, 1], "M8[D]")]
    return Fit(
        sample.space,
        labels,
        cluster_means(sample.space, sample.points, sample.weights, labels, 2),
        row_columns=dict(zip(OF_ROWS, rows, strict=True)),
        cluster_columns=dict(zip(OF_CLUSTERS, map(np.array, clusters), strict=True)),
    )


@pytest.fixture
def result(monkeypatch):
    @dataclass(eq=False, repr=False)
    class Bands(Method):
        name, module = "bands", "bands"

    monkeypatch.setitem(sys.modules, "geocluster.algorithms.bands", SimpleNamespace(fit=fit_bands))
    yield geo.cluster(ROWS, method="bands", by="side")
    del METHODS["bands"]


def test_they_are_renumbered_joined_and_stored(result, tmp_path):
    assert result.centers.kind.tolist() == ["tropics", "pole"] * 2
    assert result.centers.cases.tolist() == result.centers.n.tolist()
    np.testing.assert_allclose(result.layer.z_score, ROWS.lat)
    assert (
        result.layer.spot.fillna("").tolist()
        == np.select([ROWS.lat > 0, ROWS.lat < 0], ["hot", "cold"], "").tolist()
    )
    result.save_bundle(path := tmp_path / "plan.gpkg")
    loaded = geo.load(path)
    assert_frame_equal(loaded.layer[OF_ROWS], result.layer[OF_ROWS])
    assert_frame_equal(loaded.centers[OF_CLUSTERS], result.centers[OF_CLUSTERS], check_dtype=False)
    assert loaded.assign(ROWS).cluster.tolist() == result.layer.cluster.tolist()
    loaded.save_map(tmp_path / "map.html", basemap=False)
    loaded.save_report(tmp_path / "report.html", basemap=False)
    report = (tmp_path / "report.html").read_text("utf-8")
    assert all(text in report for text in ("z score (average)", "Kind (commonest)", "cold", "tropics"))


def test_an_edit_empties_them_for_the_rows_and_clusters_that_changed(result, tmp_path):
    fitted = result.layer.copy()
    result.layer.loc[0, "cluster"] = 1
    result.save_bundle(path := tmp_path / "plan.gpkg")
    for each in (geo.load(result), geo.load(path)):
        assert each.layer.loc[0, OF_ROWS].isna().all()
        assert_frame_equal(each.layer[OF_ROWS][1:], fitted[OF_ROWS][1:])
        assert each.centers.loc[:1, OF_CLUSTERS].isna().all(axis=None)
        assert each.centers.kind[2:].tolist() == ["tropics", "pole"]
        assert pd.notna(each.centers.cases[2:]).all()
