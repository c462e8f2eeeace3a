"""Floors on how good the searches under limits are, so that no stage can be lost unnoticed.

Each recorded best is the least that any run has found, long searches with `effort="high"` included.
"""

import numpy as np
import pytest
from scipy.sparse import eye
from support.plans import (
    border_links,
    capacitated_sites,
    cities,
    depots,
    georgia,
    plan,
    square,
    towns,
    unevenness,
    vans,
)
from support.sites import Case
from support.textbook_sites import graph_distances

import geocluster as geo
from geocluster.algorithms.assignment import transport
from geocluster.algorithms.assignment.border_moves import MoveCosts
from geocluster.algorithms.assignment.borders import BorderSearch, Schedule
from geocluster.algorithms.assignment.bounds import Bounds
from geocluster.algorithms.assignment.links import Links
from geocluster.algorithms.sites.problem import EFFORTS
from geocluster.algorithms.solvers.interchange import Interchange


def to_depots(seed, **options):
    rows, weights, centers, capacity = depots(60, 12, seed)
    return plan(rows, 12, weights, fixed_centers=centers, max_weight=capacity, **options).objective


def even_towns(seed, n, k, **options):
    rows, weights = towns(n, seed)
    return plan(rows, k, weights, balanced=True, **options)


def on_earth(n, k, seed, **options):
    return plan(cities(n)[0], k, seed=seed, order="lonlat", **options)


def medians(seed, effort="normal"):
    """The interchange alone, on random costs, which have many local minima."""
    rng, work = np.random.default_rng(seed), 1e7 if effort == "normal" else 2e9
    lists = Links.of_table(rng.random((250, 250)), np.full(250, np.inf)).sorted()
    return Interchange(lists, np.ones(250), 0, rng).search([np.arange(40)], work, 10**6, lambda: None)[0].cost


# Each job takes a seed and options, and gives a figure of which less is better.
JOBS = {
    "whole rows to depots": to_depots,
    "equal sizes": lambda s, **o: on_earth(2000, 14, s, balanced=True, **o).objective,
    "many full clusters": lambda s, **o: on_earth(3000, 60, s, max_size=65, **o).objective,
    "even loads": lambda s, **o: even_towns(s, 300, 10, **o).objective,
    "listed capacities": lambda s, **o: (
        plan(towns(500, s)[0], 8, max_weight=[10, 20, 30, 40, 60, 80, 120, 170], **o).objective
    ),
    "many listed capacities": lambda s, **o: (
        plan(towns(1000, s)[0], 40, max_weight=np.resize([6, 12, 30, 60], 40), **o).objective
    ),
    "capacities far apart": lambda s, **o: vans("apart", 700, 24.8, s, k=25, **o).objective,
    "lumpy capacities": lambda s, **o: vans("lumpy", 400, 11.2, s, k=13, **o).objective,
    "sparse cover": lambda s, **o: on_earth(2000, None, s, max_radius=4e5, **o).n_clusters,
    "dense cover": lambda s, **o: plan(square(6000, s), None, max_radius=0.08, **o).n_clusters,
    "wide cover": lambda s, **o: on_earth(5000, None, s, max_radius=4.6e6 + 3e5 * s, **o).n_clusters,
    "radius with k": lambda s, **o: plan(towns(600, s)[0], 22, max_radius=0.15, **o).objective,
    "radius and size": lambda s, **o: (
        plan(towns(500, s)[0], None, max_radius=0.2, max_size=40, **o).n_clusters
    ),
    "one piece": lambda s, **o: even_towns(s, 300, 10, contiguous=None, **o).objective,
    "smooth borders": lambda s, **o: border_links(even_towns(s, 3000, 12, contiguous=None, **o)),
    "interchange": medians,
    "sites with capacities": lambda s, **o: capacitated_sites(70, 8, s, **o).objective,
}
# These are each job's best mean over the seeds, and the share by which it may exceed that.
FLOORS = {
    "whole rows to depots": (57.46, 0.005),
    "equal sizes": (4.698e15, 0.0015),
    "many full clusters": (7.051e14, 0.03),
    "even loads": (4.221, 0.03),
    "listed capacities": (3.167, 0.17),
    "many listed capacities": (1.473, 0.14),
    "capacities far apart": (52.75, 0.02),
    "lumpy capacities": (1.775, 0.02),
    "sparse cover": (168, 0.04),
    "dense cover": (64.67, 0.04),
    "wide cover": (5.67, 0),
    "radius with k": (1.028, 0.012),
    "radius and size": (14, 0.06),
    "one piece": (3.829, 0.02),
    "smooth borders": (529, 0.1),
    "interchange": (2.581, 0.002),
    "sites with capacities": (835, 0.001),
}


def mean_figure(name, **options):
    return np.mean([JOBS[name](seed, **options) for seed in range(3)])


@pytest.mark.parametrize("name", JOBS)
def test_each_search_comes_close_to_the_best_known(name):
    best, excess = FLOORS[name]
    assert mean_figure(name) <= best * (1 + excess)


def test_loads_are_evened_further_while_that_is_cheap():
    assert np.mean([unevenness(even_towns(s, 1000, 10), towns(1000, s)[1]) for s in range(3)]) < 0.001


def test_six_heavy_rows_a_cluster_come_to_about_half_a_percent():
    def evened(seed):
        weights = np.random.default_rng(seed).lognormal(0, 0.9, 90)
        weights = np.minimum(weights, 0.06 * weights.sum())
        return unevenness(plan(towns(90, seed)[0], 15, weights, balanced=True), weights)

    assert np.mean([evened(seed) for seed in range(4)]) < 0.006


@pytest.mark.parametrize("k", range(4, 10))
def test_heavy_counties_are_brought_within_half_a_percent(k):
    lonlat = georgia().representative_point().get_coordinates().to_numpy()
    people = georgia()["population"].to_numpy(float)
    for seed in range(3):
        assert unevenness(plan(lonlat, k, people, seed=seed, order="lonlat", balanced=True), people) <= 0.005


def test_several_annealings_even_out_heavy_counties_in_one_piece():
    layer, options = georgia(), {"weight": "population", "balanced": True, "contiguous": True}
    results = (geo.cluster(layer, k=8, random_state=seed, **options) for seed in range(3))
    assert np.mean([np.abs(each.territories().share - 1).max() for each in results]) < 0.006


def annealed_line(labels, table, tolerance, schedule):
    """Anneal clusters of nearly equal size along a line of rows."""
    (n, k), rng = table.shape, np.random.default_rng(0)
    sizes = np.full((1, k), n / k)
    bounds = Bounds(np.ones((1, n)), sizes * (1 - tolerance), sizes * (1 + tolerance), (0,))
    costs = MoveCosts(np.empty((n, 0)), np.ones(n), np.empty((k, 0)), np.ones(k), 1, False, table=table)
    search = BorderSearch((eye(n, k=1) + eye(n, k=-1)).tocsr(), labels, costs, bounds, rng)
    list(search.anneal(schedule, step_cost=1))
    return search


def test_heat_lets_a_border_pass_rows_that_cost_more():
    table = np.column_stack([np.zeros(200), np.resize([-1.0, 0.8], 200)])
    search = annealed_line(np.repeat([0, 1], [190, 10]), table, 1, Schedule(0.6, 0.05, 0, 10**5))
    assert search.labels.sum() > 100


def test_a_large_surplus_drains_away_before_the_cooling():
    labels = np.repeat([0, 1], [22_200, 9_800])
    assert not annealed_line(
        labels, np.zeros((32_000, 2)), 0.001, Schedule(0.6, 0.05, 0, 10**6, n_stages=2)
    ).violation()


def solved_sizes(monkeypatch, rows, k, seeds=(0,)):
    """How many rows or cells each flow of some balanced fits had."""
    flow, sizes = transport.cheapest_flow, []

    def counted(links, *arguments):
        sizes.append(links.n_rows)
        return flow(links, *arguments)

    monkeypatch.setattr(transport, "cheapest_flow", counted)
    for seed in seeds:
        plan(rows, k, balanced=True, seed=seed)
    return sizes


def test_coarse_cells_spare_flows_on_all_the_rows(monkeypatch):
    """One fit's work varies threefold with the seed, so several are summed."""
    job = monkeypatch, square(60_000) ** 2, 20, range(5)
    with_levels = sum(solved_sizes(*job))
    monkeypatch.setattr("geocluster.algorithms.limits.starts._FINER", 1000)
    assert with_levels < 0.85 * sum(solved_sizes(*job))


def test_no_flow_starts_from_centres_that_are_far_from_the_limits(monkeypatch):
    assert sum(solved_sizes(monkeypatch, towns(6000)[0], 300)) < 350_000


def test_the_relaxation_alone_bounds_sites_closely():
    assert Case(graph_distances(300, 0), 30).fit(effort="none").gap < 0.005
    assert capacitated_sites(50, 5, 0, effort="none").gap < 0.05


def test_branching_proves_what_is_too_large_for_an_integer_program(monkeypatch):
    monkeypatch.setitem(EFFORTS, "normal", EFFORTS["normal"]._replace(program_links=0))
    assert Case(np.random.default_rng(0).integers(1000, size=(100, 100)) + 0.0, 10).fit().gap == 0
