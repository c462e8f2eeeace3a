"""Floors, shares, several capacities and a capacity for each site, alone and together."""

import itertools

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from support.contract import ORIGINS, distance_table, scatter
from support.limits import least_whole_cost, limits_met, make_sample

from geocluster import InputError, KMeans
from geocluster.algorithms.kmeans.method import fit
from geocluster.algorithms.limits.rules import Impossible
from geocluster.methods.centers import KMeansMethod, KMediansMethod

SEEDS = st.integers(0, 2**32)
NAMES = ["balanced", "min_size", "max_size", "min_weight", "max_weight", "capacities", "max_radius"]


def fitted(k, lonlat, weights=None, amounts=None, kind=KMeansMethod, **options):
    """Fit, check every limit with plain sums and pyproj, and return the fit."""
    method = kind(k, order="lonlat", **options)
    found = fit(method, make_sample(method, lonlat, weights, amounts))
    weights = np.ones(len(lonlat)) if weights is None else weights
    assert k in (None, found.n_clusters)
    assert np.bincount(found.labels, minlength=found.n_clusters)[
        len(options.get("fixed_centers", ())) :
    ].all()
    assert limits_met(options, found.labels, found.n_clusters, weights, amounts)
    lengths = distance_table(lonlat, found.space.coordinates(found.centers))
    assert lengths[np.arange(len(lonlat)), found.labels].max() <= options.get("max_radius", np.inf)
    return found


@settings(max_examples=40)
@given(
    SEEDS,
    st.sampled_from(ORIGINS),
    st.sets(st.sampled_from([*NAMES, "fixed_centers"]), min_size=1).filter(
        lambda names: names != {"fixed_centers"}
    ),
    st.sampled_from([KMeansMethod, KMediansMethod]),
    st.sampled_from(["scattered", "duplicates", "line"]),
    st.sampled_from([1, 0.1, 1e-150, 1e150]),
)
def test_any_limits_that_a_planted_clustering_meets(seed, origin, names, kind, layout, unit):
    rng = np.random.default_rng(seed)
    sites, planted = scatter(rng, origin, 2e4, 4), np.repeat(np.arange(4), [12, 14, 16, 18])
    lonlat = np.vstack([scatter(rng, sites[cluster], 1e4, 1) for cluster in planted])
    if layout == "duplicates":
        lonlat = lonlat[::2].repeat(2, axis=0)
    elif layout == "line":
        lonlat[:, 0] = sites[:, 0] = origin[0]
    weights, amounts = (
        unit * rng.integers(0, 9, 60),
        rng.lognormal(size=(3, 60)) * (rng.random((3, 60)) < 0.8),
    )
    amounts[2] *= rng.integers(2) / unit
    loads, held = np.bincount(planted, weights), [np.bincount(planted, row) for row in amounts]
    limits = {
        "balanced": np.abs(loads / loads.mean() - 1).max() + 0.05,
        "min_size": 11,
        "max_size": 19,
        "min_weight": 0.9 * loads.min(),
        "max_weight": 1.1 * (loads if rng.random() < 0.5 else loads.max()),
        "capacities": {name: 1.1 * row.max() for name, row in zip("abc", held, strict=True)},
        "max_radius": 1.2 * distance_table(lonlat, sites)[np.arange(60), planted].max(),
        "fixed_centers": sites[: rng.choice([2, 4])],
    }
    fitted(4, lonlat, weights, amounts, kind, effort="none", **{name: limits[name] for name in names})


@settings(max_examples=40)
@given(SEEDS, st.sets(st.sampled_from(NAMES[:-1]), min_size=1, max_size=3))
def test_a_few_rows_go_to_given_sites_as_brute_force_sends_them(seed, names):
    rng = np.random.default_rng(seed)
    lonlat, sites = scatter(rng, (180, 0), 1e5, 6), scatter(rng, (180, 0), 1e5, 3)
    weights, amounts = rng.permutation(9)[:6] + 1.0, rng.integers(0, 5, (2, 6)).astype(float)
    limits = {
        "balanced": rng.choice([0.1, 0.3]),
        "min_size": 2,
        "max_size": 3,
        "min_weight": weights.sum() // rng.uniform(3, 4),
        "max_weight": np.round(weights.sum() * rng.uniform(0.25, 0.55, 3)),
        "capacities": {"kg": rng.integers(4, 8), "m3": rng.integers(4, 8)},
    }
    options = {name: limits[name] for name in names}
    costs = weights[:, None] * distance_table(lonlat, sites) ** 2
    choices = np.array(list(itertools.product(range(3), repeat=6)))
    ranked = choices[np.argsort(costs[np.arange(6), choices].sum(axis=1))]
    best = next((labels for labels in ranked if limits_met(options, labels, 3, weights, amounts)), None)
    if "balanced" in options and best is not None:  # Each site then keeps the row that is nearest to it.
        ranked = ranked[(ranked[:, distance_table(lonlat, sites).argmin(axis=0)] == range(3)).all(axis=1)]
        best = next((labels for labels in ranked if limits_met(options, labels, 3, weights, amounts)), None)
        assume(best is not None)
    options["contiguous"] = False
    if best is None:
        with pytest.raises(Impossible):
            fitted(3, lonlat, weights, amounts, fixed_centers=sites, **options)
    else:
        assert fitted(3, lonlat, weights, amounts, fixed_centers=sites, **options).labels.tolist() == list(
            best
        )


@pytest.mark.parametrize("seed", range(3))
def test_many_rows_go_to_given_sites_nearly_as_an_integer_program_sends_them(seed):
    rng = np.random.default_rng(seed)
    lonlat, sites = scatter(rng, (0, 90), 1e5, 60), scatter(rng, (0, 90), 1e5, 4)
    weights, amounts = rng.integers(1, 9, 60).astype(float), rng.lognormal(0, 0.5, (2, 60))
    most, capacities = weights.sum() * np.array([0.15, 0.25, 0.3, 0.45]), amounts.sum(axis=1) * 0.3
    options = {"max_weight": most, "capacities": dict(zip("ab", capacities, strict=True))}
    found = fitted(None, lonlat, weights, amounts, fixed_centers=sites, **options)
    costs = weights[:, None] * distance_table(lonlat, sites) ** 2
    optimum = least_whole_cost(costs, [weights, *amounts], [most, *capacities])
    assert optimum * (1 - 1e-4) <= costs[np.arange(60), found.labels].sum() <= 1.03 * optimum


@pytest.mark.parametrize("mix", ["alike", "opposed", "lumpy"])
def test_two_capacities_need_few_more_vans_than_the_bound(mix):
    rng = np.random.default_rng(0)
    lonlat, draws = scatter(rng, (180, 50), 3e4, 300), rng.random(300)
    amounts = {
        "alike": [draws, draws * rng.uniform(0.8, 1.2, 300)],
        "opposed": [draws, 1 - draws],
        "lumpy": [1 + 20 * (draws < 0.1), 1 + 20 * (draws > 0.9)],
    }[mix]
    capacities = {"kg": np.sum(amounts[0]) / 11.5, "m3": np.sum(amounts[1]) / 11.5}
    assert fitted(None, lonlat, None, np.array(amounts, float), capacities=capacities).n_clusters <= 13


@pytest.mark.parametrize("weighted", [False, True])
def test_a_wider_share_buys_compactness(weighted):
    rng = np.random.default_rng(0)
    lonlat, weights = scatter(rng, (180, 0), 1e5, 400), rng.lognormal(size=400) if weighted else None
    lonlat[:200] = scatter(rng, (180, 0), 1e4, 200)
    even, near, loose = (fitted(5, lonlat, weights, balanced=share) for share in (True, 0.05, 0.3))
    assert even.descent.objective > near.descent.objective > loose.descent.objective


def test_a_share_that_the_least_k_rules_out_takes_a_greater_one():
    lonlat = scatter(np.random.default_rng(0), (0, 0), 1e4, 10)
    assert fitted(None, lonlat, max_size=3, balanced=0.05).n_clusters == 5


def test_free_centres_take_the_capacity_that_suits_their_rows():
    rng = np.random.default_rng(0)
    towns = np.repeat([(0, 0), (5, 0), (10, 0)], [90, 10, 40], axis=0)
    found = fitted(None, towns + rng.normal(0, 0.1, towns.shape), max_weight=[45, 100, 12])
    assert found.labels.tolist() == [1] * 90 + [2] * 10 + [0] * 40


def test_a_site_with_no_capacity_stays_empty_and_even_loads_respect_a_small_one():
    rng = np.random.default_rng(0)
    lonlat, weights = scatter(rng, (0, 0), 1e5, 90), rng.uniform(1, 9, 90)
    assert 0 not in fitted(3, lonlat, weights, fixed_centers=lonlat[:3], max_weight=[0, 400, 400]).labels
    fitted(3, lonlat, weights, balanced=True, max_weight=[weights.sum() / 3 - 2, 400, 400])


@pytest.mark.parametrize(("k", "values"), [(3, [9, 9]), (2, [9, 9, 9]), (2, [9])])
def test_a_list_of_capacities_must_have_one_for_each_cluster(k, values):
    with pytest.raises(InputError, match=f"for {k} clusters"):
        KMeans(k, metric="euclidean", max_weight=values).fit(np.arange(6.0)[:, None])


def test_bulky_rows_that_crowd_together_are_spread_over_the_vans():
    rng = np.random.default_rng(0)
    lonlat, amounts = scatter(rng, (0, 0), 3e4, 400), rng.uniform(0.5, 1.5, (2, 400))
    lonlat[:40] = scatter(rng, (0.2, 0), 1e3, 40)
    amounts[:, :40] = 26
    fitted(40, lonlat, None, amounts, capacities={"kg": 40, "m3": 40}, effort="none")
