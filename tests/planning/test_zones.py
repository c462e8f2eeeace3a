"""Sites whose zones are even and in one piece, by road and by air."""

import geopandas
import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from support.replanning import drifted, pieces
from support.towns import ORIGINS, at, grid_town, table_of

import geocluster as geo
from geocluster.roads.network import open_network


@settings(max_examples=6)
@given(st.integers(0, 999), st.sampled_from(ORIGINS))
def test_zones_by_road_are_whole_and_within_their_seats(seed, origin):
    rng = np.random.default_rng(seed)
    streets, homes = grid_town(rng, origin), table_of(at(rng.uniform(0, 800, (300, 2)), origin))
    schools = table_of(at([(130, 215), (240, 490), (640, 400)], origin)).assign(seats=[80, 130, 105])
    options = {"fixed_centers": schools, "max_weight": "seats", "network": streets, "oneway": False}
    zones = geo.cluster(homes, method="sites", contiguous=True, **options)
    network = open_network(streets, oneway=False)
    trips = network.table(homes.to_numpy(), schools.to_numpy()[:, :2])
    assert pieces(network.adjacency(homes.to_numpy()).toarray(), zones.labels) == [1, 1, 1]
    assert zones.centers.utilization.tolist() == pytest.approx(np.bincount(zones.labels) / schools.seats)
    assert zones.centers.utilization.max() <= 1 and zones.labels[trips.argmin(axis=0)].tolist() == [0, 1, 2]
    assert zones.layer.dist.tolist() == pytest.approx(trips[range(300), zones.labels])
    assert (
        zones.summary()["objective"]
        <= 1.1 * geo.cluster(homes, method="sites", **options).summary()["objective"]
    )


@pytest.mark.parametrize("west", [0, 178])
def test_even_zones_of_polygons_around_chosen_sites(west):
    layer, borders = drifted(200, 4, 0, west)
    zones = geo.cluster(layer, 4, method="sites", candidates=layer[::9], weight="people", balanced=0.05)
    loads = layer.people.groupby(zones.labels).sum()
    assert pieces(borders, zones.labels) == [1] * 4 and (loads / loads.mean() - 1).abs().max() <= 0.05


def test_a_candidate_on_a_scrap_of_road_is_set_aside(caplog):
    main = shapely.linestrings([[(step / 100, 0), ((step + 1) / 100, 0)] for step in range(9)])
    scrap = shapely.linestrings([[(0.019, 0.05), (0.021, 0.05)]])
    roads = geopandas.GeoSeries([*main, *scrap], crs=4326)
    homes = geopandas.GeoSeries.from_xy([*np.linspace(0, 0.09, 40), 0.0195], [0] * 40 + [0.05], crs=4326)
    depots = geopandas.GeoSeries.from_xy([0.02, 0.07, 0.02], [0, 0, 0.05], crs=4326)
    plan = geo.cluster(homes, 2, method="sites", candidates=depots, network=roads)
    assert sorted(plan.centers["row"]) == [0, 1] and "set aside" in caplog.text
