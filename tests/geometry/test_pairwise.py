import numpy as np
import pytest
from pyproj import Geod
from support.contract import ORIGINS, WGS84, scatter, whole_globe
from support.contract import distance_table as pyproj_table

from geocluster.geometry.distance.ellipsoid import Ellipsoid


def tables(first, second, geod=WGS84):
    space = Ellipsoid(geod)
    found = space.table(space.embed(*first.T), space.embed(*second.T))
    return found, pyproj_table(first, second, geod)


@pytest.mark.parametrize("spread_m", [1, 1e3, 1e6, 9e6])
@pytest.mark.parametrize("origin", ORIGINS[:5])
def test_estimates_hold_at_every_scale(origin, spread_m):
    places = scatter(np.random.default_rng(0), origin, spread_m, 40)
    np.testing.assert_allclose(*tables(places, places), rtol=2e-6, atol=1e-8)


@pytest.mark.parametrize("lat", [0, 10, 45, 80, 90])
def test_estimates_hold_around_the_antipode(lat):
    opposite = scatter(np.random.default_rng(0), (180, -lat), 1.2e6, 4000)
    opposite[0] = 180, -lat
    np.testing.assert_allclose(*tables(opposite, np.array([[0.0, lat]])), rtol=1e-5)


@pytest.mark.parametrize("geod", [Geod(a=6.4e6, f=0), Geod(a=7e7, f=0.065)], ids=["sphere", "Jupiter"])
def test_spheres_and_very_flat_bodies_are_exact(geod):
    places = np.vstack([whole_globe(np.random.default_rng(0), 30), [(0, 0), (180, 0), (5, 90), (9, -90)]])
    np.testing.assert_allclose(*tables(places, places, geod), rtol=1e-9, atol=1e-7)
