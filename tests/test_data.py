"""The example data is what its README says."""

import geopandas
import pandas as pd
import pytest
from support.command_line import DATA

import geocluster as geo


def test_the_file_of_sixteen_points_is_the_dataset():
    assert pd.read_csv(DATA / "sixteen_points.csv").equals(
        geo.datasets.sixteen_points().drop(columns="geometry")
    )


@pytest.mark.parametrize(("method", "objective"), [("kmeans", 2.2091513096e13), ("kmedians", 16_988_517.503)])
def test_the_sixteen_points_have_the_known_optimum(method, objective):
    result = geo.cluster(DATA / "sixteen_points.csv", k=4, method=method)
    assert result.model.inertia_ == pytest.approx(objective, rel=1e-10)
    assert result.layer.groupby("group").cluster.nunique().tolist() == [1] * 4


@pytest.mark.parametrize(
    "name", ["world_cities.shp", "pacific_polar_airports.geojson", "georgia_counties.geojson"]
)
def test_the_readme_counts_the_rows(name):
    row = next(line for line in (DATA / "README.md").read_text(encoding="utf-8").splitlines() if name in line)
    assert f"| {len(geopandas.read_file(DATA / name)):,} " in row
