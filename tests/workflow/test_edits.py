"""What `save` writes after the user has changed `result.layer`."""

import datetime
import json
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely
from support.command_line import shops

import geocluster as geo
from geocluster.layers import open_layer

TYPED = {
    "lat": [1.0, 2, 50],
    "lon": [179.0, -179, 8],
    "small": pa.array([1, None, 3], pa.int16()),
    "day": [datetime.date(1500, 1, 2), None, datetime.date(2020, 3, 4)],
    "tags": [[1, 2], [], None],
    "price": pa.array([None, 1.5, 2.25], pa.float32()),
}


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("suffix", ["gpkg", "geojson", "shp", "csv", "parquet", "xlsx", "fgb", "kml"])
@pytest.mark.parametrize("from_file", [True, False])
def test_a_new_column_and_a_changed_label_are_written(suffix, from_file):
    shops().to_csv("shops.csv", index=False)
    result = geo.cluster("shops.csv" if from_file else shops(), k=3)
    result.layer["note"] = [f"row {row}" for row in range(30)]
    result.layer.loc[4, "cluster"] = 2
    result.save(f"out.{suffix}")
    saved = open_layer(f"out.{suffix}")
    assert saved.values("note").tolist() == result.layer["note"].tolist()
    assert saved.numbers("cluster").tolist() == result.layer["cluster"].tolist()
    np.testing.assert_allclose(
        saved.coordinates, shops().eval("lon = (lon + 180) % 360 - 180")[["lon", "lat"]]
    )


def test_untouched_columns_keep_their_types_through_moves_and_renames():
    pq.write_table(pa.table(TYPED), "in.parquet")
    result = geo.cluster("in.parquet", k=2)
    result.layer = result.layer.drop(index=1).rename(columns={"day": "opened"}).drop(columns="price")[::-1]
    result.save("out.parquet")
    expected = (
        pq.read_table("in.parquet").take([2, 0]).drop_columns("price").rename_columns({"day": "opened"})
    )
    assert pq.read_table("out.parquet").select(expected.column_names).equals(expected)
    assert "price" not in pq.read_schema("out.parquet").names
    assert geopandas.read_parquet("out.parquet").geometry.x.tolist() == [8, 179]


@pytest.mark.parametrize(
    "text", ["code,lat,lon\n007,1.50,2\n1e3,3,4.0\n", "a,geometry,b\nx,POINT (1.50 2),007\ny,POINT (3 4),\n"]
)
def test_looking_at_the_layer_changes_nothing(text):
    Path("in.csv").write_text(text)
    result = geo.cluster("in.csv", k=1)
    result.save("before.csv")
    assert len(result.layer) == 2
    result.save("after.csv")
    assert Path("after.csv").read_text() == Path("before.csv").read_text()


def test_feature_ids_and_nested_values_outlive_an_edit():
    point = {"type": "Point", "coordinates": [1, 2]}
    features = [{"type": "Feature", "id": 7, "geometry": point, "properties": {"a": {"b": [1, None]}}}]
    Path("in.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    result = geo.cluster("in.geojson", k=1)
    result.layer["note"] = "x"
    result.save("out.geojson")
    (saved,) = json.loads(Path("out.geojson").read_text())["features"]
    assert (saved["id"], saved["properties"]["a"], saved["properties"]["note"]) == (7, {"b": [1, None]}, "x")


@pytest.mark.parametrize("suffix", ["gpkg", "csv"])
def test_new_geometry_and_new_rows_are_written(suffix):
    shops().to_csv("shops.csv", index=False)
    result = geo.cluster("shops.csv", k=3)
    result.layer = pd.concat([result.layer, result.layer[:1]], ignore_index=True)
    result.layer.loc[30, "geometry"] = shapely.box(0, 0, 1, 1)
    result.save(f"out.{suffix}")
    assert open_layer(f"out.{suffix}").to_frame().geometry[30].equals(shapely.box(0, 0, 1, 1))


def test_a_change_of_crs_is_written():
    result = geo.cluster(shops(), k=3)
    result.layer.to_crs(3857, inplace=True)
    result.save("out.gpkg")
    assert geopandas.read_file("out.gpkg").crs == 3857


@pytest.mark.parametrize("options", [{"metric": "euclidean"}, {"metric": "hamming", "method": "kmedoids"}])
@pytest.mark.parametrize("from_file", [True, False])
def test_clusters_of_attributes_keep_the_places_of_their_table(options, from_file):
    shops().to_csv("shops.csv", index=False)
    result = geo.cluster("shops.csv" if from_file else shops(), k=2, columns=["sales"], **options)
    assert result.layer.crs == 4326
    np.testing.assert_allclose(result.layer.geometry.y, shops()["lat"])
    assert not result.scene.planar
    assert result.layer.groupby("sales")["cluster"].nunique().max() == 1
