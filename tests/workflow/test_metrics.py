"""`cluster()` on planar columns, functions, categories and matrices."""

import geopandas
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score
from support.command_line import WGS84, metres_to_centers, shops

import geocluster as geo
from geocluster.errors import InputError

TRUTH = np.repeat([0, 1, 2], [12, 10, 8]).tolist()


@pytest.mark.parametrize("n_axes", [1, 2, 5])
def test_planar_distances_are_not_called_metres(n_axes):
    rows, truth = make_blobs(60, n_axes, centers=np.outer([0, 9, 20], np.ones(n_axes)), random_state=0)
    result = geo.cluster(rows, k=3, metric="euclidean")
    assert adjusted_rand_score(truth, result.labels) == 1
    centers = result.centers.filter(regex="^[xy]").to_numpy()
    np.testing.assert_allclose(result.layer.dist, np.linalg.norm(rows - centers[result.labels], axis=1))
    assert "dist_m" not in result.layer
    assert result.assign(rows).cluster.tolist() == result.labels.tolist()
    with pytest.raises(InputError, match="places on the Earth"):
        result.hulls()


def test_weights_and_groups_are_not_taken_for_coordinates():
    table = pd.DataFrame({"a": [0, 1, 10, 11], "b": 0, "c": 0, "w": [1, 900, 900, 1], "g": 7})
    result = geo.cluster(table, k=2, metric="euclidean", weight="w", by="g")
    assert result.labels[0] == result.labels[1] != result.labels[2]
    assert result.assign(table[["w", "c", "b", "g", "a"]]).cluster.tolist() == result.labels.tolist()


def test_a_projected_layer_clusters_in_its_own_units_and_converts_other_layers():
    table = shops()[12:22]
    degrees = geopandas.GeoSeries.from_xy(table.lon, table.lat, crs=4326)
    result = geo.cluster(degrees.to_crs(25832), k=2, metric="euclidean", fixed_centers=degrees[:1])
    np.testing.assert_allclose(result.centers[["lon", "lat"]][:1], table[["lon", "lat"]][:1])
    np.testing.assert_allclose(
        result.layer.dist, metres_to_centers(table, result.centers).min(axis=1), 1e-3, 1e-6
    )
    assert result.assign(degrees).cluster.tolist() == result.labels.tolist()


def test_a_layer_clustered_by_attributes_is_still_on_the_map():
    table = shops().assign(size=np.repeat([1.0, 50, 99], [12, 10, 8]))
    layer = geopandas.GeoDataFrame(table, geometry=geopandas.points_from_xy(table.lon, table.lat, crs=4326))
    result = geo.cluster(layer, k=3, metric="euclidean", columns=["size"])
    assert result.centers["size"].tolist() == [1, 50, 99]
    assert metres_to_centers(table, result.centers).min(axis=1).max() < 60_000
    assert not result.scene.planar


@pytest.mark.parametrize("order", [None, "latlon"])
def test_a_function_sees_a_table_of_places_in_the_users_order(order):
    def kilometres(a, b):
        a, b = (a[:, ::-1], b[:, ::-1]) if order else (a, b)
        return WGS84.inv(*a.T.tolist(), *b.T.tolist())[2] / np.float64(1000)

    result = geo.cluster(shops(), k=3, method="kmedoids", metric=geo.vectorized(kilometres), order=order)
    assert result.labels.tolist() == TRUTH
    np.testing.assert_allclose(result.layer.dist * 1000, result.layer.dist_m, atol=1e-3)


@pytest.mark.parametrize("from_file", [False, True])
def test_categories(from_file, tmp_path):
    rows = ["red round sweet"] * 3 + ["red round sour"] + ["green long bitter"] * 2 + ["green flat bitter"]
    table = pd.DataFrame(map(str.split, rows), columns=["colour", "shape", "taste"])
    table.to_csv(tmp_path / "fruit.csv", index=False)
    result = geo.cluster(
        tmp_path / "fruit.csv" if from_file else table, k=2, method="kmedoids", metric="hamming"
    )
    assert result.labels.tolist() == [0, 0, 0, 0, 1, 1, 1]
    assert result.centers.taste.tolist() == ["sweet", "bitter"]
    np.testing.assert_allclose(result.layer.dist * 3, [0, 0, 0, 1, 0, 0, 1])
    assert result.assign([["blue", "long", "bitter"]]).cluster.tolist() == [1]
    assert "<img" not in result._repr_html_()


@pytest.mark.parametrize("form", ["array", "m.npy", "named.csv", "numbered.csv", "plain.txt"])
def test_a_matrix_clusters_a_layer_or_stands_alone(form, tmp_path):
    table = shops()
    minutes = metres_to_centers(table, table) / 1000
    np.save(tmp_path / "m.npy", minutes)
    np.savetxt(tmp_path / "plain.txt", minutes)
    names = [f"shop {row}" for row in range(30)]
    pd.DataFrame(minutes, names, names).to_csv(tmp_path / "named.csv")
    pd.DataFrame(minutes).to_csv(tmp_path / "numbered.csv", index_label="id")
    matrix = minutes if form == "array" else tmp_path / form
    result = geo.cluster(table, k=3, method="kmedoids", matrix=matrix)
    assert result.labels.tolist() == TRUTH
    np.testing.assert_allclose(result.layer.dist * 1000, result.layer.dist_m, atol=1e-3)
    alone = geo.cluster(matrix, k=3, method="kmedoids", metric="precomputed")
    assert alone.layer.cluster.tolist() == TRUTH
    assert alone.centers.row.tolist() == result.centers.row.tolist()


def test_sparse_similarities():
    table = shops()
    links = sparse.csr_array((metres_to_centers(table, table) < 1e5).astype(float))
    assert geo.cluster(links, k=3, method="spectral", metric="precomputed").labels.tolist() == TRUTH
    assert geo.cluster(table, k=3, method="spectral", matrix=links).layer.dist_m.max() < 60_000


def test_a_matrix_of_another_size_is_refused():
    with pytest.raises(InputError, match=r"each of the 30 rows.*\(4, 4\)"):
        geo.cluster(shops(), k=3, method="kmedoids", matrix=np.zeros((4, 4)))
