"""Run site selection on a table of costs, and find the right answer by trying everything."""

from dataclasses import dataclass, field
from itertools import combinations, product

import geopandas
import numpy as np
import shapely
from scipy.sparse import csr_array

from geocluster.algorithms.estimator import estimate
from geocluster.methods.sites import SitesMethod
from support.contract import WGS84
from support.limits import make_sample


@dataclass
class Case:
    """The columns of `costs` are the fixed sites and then the candidates."""

    costs: np.ndarray
    k: int | None
    weights: np.ndarray | None = None
    n_fixed: int = 0
    amounts: np.ndarray | None = None
    options: dict = field(default_factory=dict)

    def fit(self, form=np.asarray, **options):
        fixed = {"fixed_centers": np.arange(self.n_fixed)} if self.n_fixed else {}
        method = SitesMethod(self.k, metric="precomputed", **fixed | self.options | options)
        sample = make_sample(method, form(self.costs), self.weights, self.amounts)
        return estimate(method, sample)

    def best(self):
        """Return the least of `ranks` over all plans, or None if there is none."""
        n_sites = self.costs.shape[1]
        for k in [self.k] if self.k else range(max(self.n_fixed, 1), n_sites + 1):
            choices = [
                np.array([*range(self.n_fixed), *free])
                for free in combinations(range(self.n_fixed, n_sites), k - self.n_fixed)
            ]
            if self.k is None and not any(self._holds_everyone(sites) for sites in choices):
                continue
            most_reach = max(self._reach(sites) for sites in choices)
            if self.options.get("goal") != "coverage":
                choices = [sites for sites in choices if self._reach(sites) == most_reach]
            ranks = [rank for sites in choices for rank in self.ranks(sites, self._labellings(sites))]
            return min(ranks, default=None)
        return None

    def ranks(self, sites, labellings, goal=None):
        """List the best labelling within the rules as (k, the goal's measure to be minimised, travel)."""
        options, weights, labellings = self.options, self.weights, np.atleast_2d(labellings)
        goal, table = goal or options.get("goal", "travel"), self.costs[:, sites]
        served = labellings >= 0
        paid = np.where(served, table[np.arange(len(table)), labellings], 0)
        limit = min(options.get("max_radius", 1e300), options["radius"] if goal == "coverage" else 1e300)
        allowed = (paid <= limit).all(axis=1)
        if goal != "coverage":
            allowed &= (served == np.isfinite(table).any(axis=1)).all(axis=1)
        if "max_radius" in options:
            allowed &= (table.min(axis=1)[self._has_route] <= options["max_radius"]).all()
        held = labellings[:, :, None] == np.arange(len(sites))
        most_weight = np.broadcast_to(options.get("max_weight", np.inf), self.costs.shape[1])[sites]
        limits = [
            (np.ones(len(weights)), options.get("min_size", 0), options.get("max_size", np.inf)),
            (weights, options.get("min_weight", 0), most_weight),
            *((self.amounts[i], 0, most) for i, most in enumerate(options.get("capacities", {}).values())),
        ]
        for amounts, least, most in limits:
            loads = amounts @ held
            allowed &= ((least <= loads) & (loads <= most)).all(axis=1)
        paid, served = paid[allowed], served[allowed]
        travel = paid @ weights
        measures = {"travel": travel, "coverage": -(served @ weights), "farthest": paid.max(axis=1)}
        return sorted(zip([len(sites)] * len(travel), measures[goal], travel, strict=True))[:1]

    @property
    def _has_route(self):
        return np.isfinite(self.costs).any(axis=1)

    @property
    def limits_contents(self):
        return bool({"min_size", "max_size", "min_weight", "max_weight", "capacities"} & {*self.options})

    def _reach(self, sites):
        """Rows of weight 0 matter only where they count towards the goal or a limit."""
        reached = np.isfinite(self.costs[:, sites]).any(axis=1)
        all_count = self.options.get("goal") == "farthest" or self.limits_contents or self.k is None
        return self.weights[reached].sum(), reached.sum() * all_count

    def _holds_everyone(self, sites):
        reached = np.isfinite(self.costs[self._has_route][:, sites]).any(axis=1).all()
        return reached and self.ranks(sites, self._labellings(sites, np.inf), "travel")

    def _labellings(self, sites, radius=None):
        table = self.costs[:, sites]
        if self.limits_contents:
            return np.array([*product(range(-1, len(sites)), repeat=len(table))])
        radius = min(radius or self.options.get("radius", np.inf), 1e300)
        return np.where(table.min(axis=1) <= radius, table.argmin(axis=1), -1)


def as_sparse(costs):
    """Store every finite cost, zeros too."""
    rows, columns = np.nonzero(np.isfinite(costs))
    return csr_array((costs[rows, columns], (rows, columns)), shape=costs.shape)


def chosen_columns(fit):
    """The fit's sites, as columns of its case's costs."""
    return fit.centers[0].astype(int)


def random_case(seed, goal, limit=None, fewest=False):
    """Make a small case with ties, duplicates, weights of 0, fixed sites and pairs with no route."""
    rng = np.random.default_rng(seed)
    has_quota = limit not in (None, "max_radius")
    n, m = (
        (rng.integers(3, 7), rng.integers(2, 6)) if has_quota else (rng.integers(2, 30), rng.integers(2, 11))
    )
    costs = rng.integers(0, 10, (n, m)).astype(float) if rng.random() < 0.5 else 10 * rng.random((n, m))
    costs[rng.random((n, m)) < rng.choice([0, 0, 0.3, 0.7])] = np.inf
    costs[0, 0] = 3
    if rng.random() < 0.3:
        costs[-1], costs[:, -1] = costs[0], costs[:, 0]
    weights = rng.integers(0, 5, n) * rng.choice([1, 0.375, 2.0**20])
    weights[0] = weights.max() or 1
    k = int(rng.integers(1, min(m, 3 if has_quota else 5) + 1))
    n_fixed, amounts, share = (
        int(rng.integers(0, min(k, m - 1) + 1)) * (rng.random() < 0.4),
        None,
        weights.sum() / k,
    )
    options = {"goal": goal} | ({"radius": float(rng.integers(1, 8))} if goal == "coverage" else {})
    limits = {
        "max_radius": {"max_radius": float(rng.integers(5, 10))},
        "max_size": {"max_size": int(-(-n // k) + rng.integers(2))},
        "min_size": {"min_size": int(max(n // k - rng.integers(2), 1))},
        "max_weight": {"max_weight": share * rng.choice([1, 1.25, 1.5])},
        "min_weight": {"min_weight": share * rng.choice([0.5, 0.75, 1])},
        "each_weight": {"max_weight": share * rng.choice([0.5, 1, 1.5, 2], m)},
        "capacities": {"capacities": {"kg": 3.0 * n / k + 1, "m3": 3.0 * n / k + 1}},
    }
    if limit == "several":
        options |= limits["max_weight"] | limits["max_radius"] | {"min_size": 1}
    elif limit:
        options |= limits[limit]
    if limit == "capacities":
        amounts = rng.integers(0, 6, (2, n)).astype(float)
    return Case(costs, None if fewest else k, weights, n_fixed, amounts, options)


def river_town(path):
    """Two streets face each other across a river, with one bridge at their north end."""
    streets = shapely.linestrings(
        [[(0, 0), (0, 0.05)], [(0.001, 0), (0.001, 0.05)], [(0, 0.05), (0.001, 0.05)]]
    )
    lat = np.tile([0.001, 0.002, 0.003, 0.0045, 0.02], 2)
    layers = {
        "streets": geopandas.GeoDataFrame(geometry=streets),
        "homes": geopandas.GeoDataFrame(geometry=shapely.points(np.repeat([0, 0.001], 5), lat)),
        "schools": geopandas.GeoDataFrame(
            {"name": ["SW", "SE", "N"]}, geometry=shapely.points([(0, 0), (0.001, 0), (0, 0.04)])
        ),
    }
    for name, layer in layers.items():
        layer.set_crs(4326).to_file(path, layer=name)
    north_m = WGS84.inv(0 * lat, lat, 0 * lat, 0 * lat + 0.05)[2]
    along_m = np.append(-north_m[:5], WGS84.inv(0, 0.05, 0.001, 0.05)[2] + north_m[5:])
    return np.abs(along_m[:, None] - along_m)
