"""polars, pyarrow and DuckDB tables, wherever a layer is taken."""

import geopandas
import pandas as pd
import pyarrow as pa
import pytest
import shapely

import geocluster as geo

SHOPS = pd.DataFrame({"lat": [1.0, 1.1, 9.0, 9.1], "lon": [2.0, 2.1, 8.0, 8.1], "w": [1, 2, 3, 4]})
SIZES = pd.DataFrame({"a": [1, 2, 8, 9], "b": [1, 1, 5, 5], "w": [1, 2, 3, 4]})


@pytest.fixture(params=["stream", "polars", "duckdb"])
def convert(request):
    if request.param == "stream":
        return lambda frame: pa.table(frame).to_reader()
    library = pytest.importorskip(request.param)
    return lambda frame: library.from_arrow(pa.table(frame))


@pytest.mark.parametrize(
    ("frame", "options"),
    [
        (SHOPS, {"weight": "w"}),
        (SIZES, {"metric": "euclidean", "weight": "w"}),
        (SIZES, {"metric": "euclidean", "columns": ["b", "a"]}),
        (SIZES, {"metric": "hamming", "method": "kmedoids", "weight": "w"}),
    ],
)
def test_fit_and_assign_as_with_pandas(convert, frame, options):
    found, expected = geo.cluster(convert(frame), 2, **options), geo.cluster(frame, 2, **options)
    pd.testing.assert_frame_equal(found.layer, expected.layer)
    new = frame[frame.columns[::-1]]
    pd.testing.assert_frame_equal(found.assign(convert(new)), expected.assign(new))


@pytest.mark.parametrize("keyword", ["fixed_centers", "init"])
def test_centres(convert, keyword):
    sites = SHOPS[1:3].reset_index(drop=True)
    found, expected = (geo.cluster(SHOPS, 2, **{keyword: each}) for each in (convert(sites), sites))
    pd.testing.assert_frame_equal(found.centers, expected.centers)


def test_clip():
    area, result = (
        geopandas.GeoDataFrame(geometry=[shapely.box(0, 0, 10, 10)], crs=4326),
        geo.cluster(SHOPS, 2),
    )
    assert result.territories(pa.table(area.to_arrow())).equals(result.territories(area))
