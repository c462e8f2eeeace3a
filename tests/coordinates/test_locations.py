import numpy as np
import pyarrow as pa
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from pyproj import CRS, Geod, Proj

from geocluster.coordinates.features import Features
from geocluster.coordinates.paths import EXTERIOR, HOLE
from geocluster.coordinates.world_map import shapes_on_world_map
from geocluster.errors import InputError

GEOD = Geod(ellps="WGS84")


def centre(shape, crs=None):
    shape = shapely.from_wkt(shape) if isinstance(shape, str) else shape
    lon, lat = Features(crs and CRS(crs), shapes=np.array([shape])).lonlat()
    return lon[0], lat[0]


def metres_between(a, b):
    return GEOD.inv(*a, *b)[2]


@given(st.floats(-180, 180), st.floats(-90, 90), st.floats(0, 6.3), st.booleans())
def test_a_disc_has_its_own_centre_anywhere_at_any_size(lon, lat, log_radius, clockwise):
    radius_m = 10**log_radius
    azimuths = np.linspace(0, 360, 720, endpoint=False)[:: 1 if clockwise else -1]
    ring = GEOD.fwd(*np.broadcast_arrays(lon, lat, azimuths, radius_m))[:2]
    assert metres_between(centre(shapely.Polygon(np.column_stack(ring))), (lon, lat)) < 2e-3 * radius_m


@given(st.floats(-180, 180), st.floats(-80, 80))
def test_an_uneven_polygon_agrees_with_an_equal_area_projection(lon, lat):
    plan = shapely.box(0, 0, 9000, 4000).difference(shapely.box(1000, 1000, 4000, 3000))
    plan = shapely.MultiPolygon([plan, shapely.Polygon([(-9000, 0), (-5000, 0), (-5000, 6000)])])
    projection = Proj(proj="laea", lon_0=lon, lat_0=lat, ellps="WGS84")
    shape = shapely.transform(
        plan.segmentize(100), lambda xy: np.column_stack(projection(*xy.T, inverse=True))
    )
    expected = projection(plan.centroid.x, plan.centroid.y, inverse=True)
    assert metres_between(centre(shape), expected) < 0.5
    assert metres_between(centre(plan, projection.crs), expected) < 5


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ("LINESTRING (179 0, -179 0)", (180, 0)),
        ("LINESTRING (170 0, 180 0, -180 0, -170 0)", (180, 0)),
        ("MULTIPOINT (179.649556 0, -176.131694 0)", (-178.241069, 0)),
        ("POLYGON ((178 -1, -176 -1, -176 1, 178 1, 178 -1))", (-179, 0)),
        ("POLYGON ((178 -1, 184 -1, 184 1, 178 1, 178 -1))", (-179, 0)),
        ("POLYGON ((178 -1, 180 -1, -180 -1, -176 -1, -176 1, -180 1, 180 1, 178 1, 178 -1))", (-179, 0)),
        (shapely.box(178, -1, 180, 1) | shapely.box(-180, -1, -176, 1), (-179, 0)),
        (shapely.box(-180, -90, 180, -70), (0, -90)),
        (shapely.box(-180, -30, 180, 90), (0, 90)),
        (shapely.box(-180, 60, 180, 70), (0, 90)),
        ("POLYGON ((0 -80, 90 -80, 180 -80, -90 -80, 0 -80))", (0, -90)),
        ("POLYGON ((0 -1, 2 1, 2 -1, 0 1, 0 -1))", (1, 0)),
        ("POLYGON ((0 0, 2 0, 0 0, 0 0))", (1, 0)),
        ("LINESTRING (5 5, 5 5)", (5, 5)),
        ("MULTIPOINT (0 0, 180 0)", (0, 0)),
        ("GEOMETRYCOLLECTION (POINT (50 50), GEOMETRYCOLLECTION (LINESTRING (0 0, 2 0)))", (1, 0)),
    ],
)
def test_known_centres(shape, expected):
    assert metres_between(centre(shape), expected) < 1


@pytest.mark.parametrize("spelling", [{"flavor": "iso"}, {"flavor": "extended"}, {"byte_order": 0}])
@pytest.mark.parametrize("last", ["POLYGON EMPTY", "GEOMETRYCOLLECTION (POINT (1 2), MULTIPOINT Z (3 4 5))"])
def test_paths_hold_the_vertices_that_geos_reads(spelling, last):
    shapes = shapely.from_wkt(
        [
            "POINT (9 9)",
            "POINT EMPTY",
            "LINESTRING ZM (0 0 1 2, 1 1 3 4)",
            None,
            "MULTIPOLYGON Z (((0 0 1, 4 0 1, 4 4 1, 0 0 1), (2 1 1, 3 1 1, 3 2 1, 2 1 1)), EMPTY)",
            "MULTILINESTRING M ((0 0 7, 1 1 7), (2 2 7, 3 3 7))",
            last,
        ]
    )
    paths = Features(None, wkb=pa.array(shapely.to_wkb(shapes, **spelling), pa.large_binary())[1:]).paths
    xy, rows = shapely.get_coordinates(shapes[1:], return_index=True)
    assert (paths.xy.tolist(), paths.vertex_rows.tolist()) == (xy.tolist(), rows.tolist())
    assert paths.kinds[paths.rows == 3].tolist() == [EXTERIOR, HOLE]


def test_wkb_that_is_cut_short_is_refused():
    whole = shapely.multipolygons([shapely.box(0, 0, 1, 1), shapely.box(2, 2, 3, 3)]).wkb
    for end in range(len(whole)):
        with pytest.raises(InputError, match="damaged in row 0"):
            Features(None, wkb=pa.array([whole[:end], whole], pa.large_binary())).lonlat()


def test_rows_stay_in_step_across_batches():
    lon = np.linspace(-170, 170, 50_000)
    shapes = shapely.box(lon - 0.01, -0.01, lon + 0.01, 0.01)
    shapes[::7], lon[::7] = None, np.nan
    np.testing.assert_allclose(Features(None, shapes=shapes).lonlat()[0], lon, atol=1e-9)


@pytest.mark.parametrize("crs", ["EPSG:3031", "+proj=laea +lon_0=180 +lat_0=-17 +datum=WGS84"])
def test_reprojected_polygons_are_cut_at_180_and_closed_at_the_pole(crs):
    disc = shapely.Point(0, 0).buffer(5e5, quad_segs=90).difference(shapely.Point(2e5, 0).buffer(5e4))
    (shape,) = shapes_on_world_map(Features(CRS(crs), shapes=np.array([disc])))
    assert shape.is_valid
    assert (shape.bounds[0], shape.bounds[2]) == (-180, 180)
    area = GEOD.geometry_area_perimeter(shapely.orient_polygons(shape))[0]
    assert area == pytest.approx(disc.area, rel=0.06)


def test_longitudes_past_180_are_folded_and_others_left_alone():
    shapes = shapely.from_wkt(["POINT Z (200 1 5)", "LINESTRING (170 0, 190 0)", "LINESTRING (79 0, -79 0)"])
    assert shapely.to_wkt(shapes_on_world_map(Features(None, shapes=shapes))).tolist() == [
        "POINT Z (-160 1 5)",
        "MULTILINESTRING ((170 0, 180 0), (-180 0, -170 0))",
        "LINESTRING (79 0, -79 0)",
    ]
