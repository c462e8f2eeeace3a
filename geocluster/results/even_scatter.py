"""How many dense clusters there would be if the rows were scattered evenly: chance alone makes some."""

import numpy as np

from geocluster.algorithms.estimator import estimate
from geocluster.algorithms.rows import Rows
from geocluster.algorithms.sample import Sample
from geocluster.arrays import Floats
from geocluster.inputs.layer_rows import LayerRows
from geocluster.notices import silenced
from geocluster.results.outcome import Outcome, Part

_ROWS_SCATTERED = 20_000  # A larger layer is judged by a part of its area.
_CLUSTERS_OF_ROOM = 20  # That part has room for at least this many of the smallest clusters.
_MOST_TRIALS = 5
_GIANT_SHARE = 0.5


def scatter_findings(rows: LayerRows, outcome: Outcome) -> list[str]:
    """A sentence on that, if the clusters are dense by the straight distance between places."""
    method = outcome.method
    is_plain = method.metric in ("geodesic", "haversine") and outcome.costs is None and not outcome.edited
    if not (method.finds_density and is_plain and outcome.n_clusters) or method.between == "edges":
        return []
    rng, n_fitted = np.random.default_rng(0), sum(len(part.fit.labels) for part in outcome.parts)
    with silenced():
        n_clusters, n_inside = np.sum(
            [_scatter(rows, outcome, part, n_fitted, rng) for part in outcome.parts], axis=0
        )
    lead_in = "As many rows, scattered evenly over the same area" + " and time" * (rows.times is not None)
    if not (n_clusters := int(float(f"{n_clusters:.2g}") + 0.5)):
        return [f"{lead_in}, would give hardly any clusters."]
    found = f"about {n_clusters:,} clusters" if n_clusters > 1 else "1 cluster"
    return [f"{lead_in}, would give {found} by chance alone, with {n_inside / n_fitted:.0%} of the rows."]


def _scatter(
    rows: LayerRows, outcome: Outcome, part: Part, n_fitted: int, rng: np.random.Generator
) -> Floats:
    """The median number of clusters and of rows in them, in fits to a disc as crowded as the part's hull."""
    from geocluster.shapes import hulls

    members, geod, method = np.arange(len(rows))[part.members], outcome.earth.geod, part.method
    n, budget = len(members), _ROWS_SCATTERED * len(members) / n_fitted
    lon, lat = rows.compared(members[:: 1 + n // _ROWS_SCATTERED]).T
    area_m2 = 1e6 * hulls(lon, lat, np.zeros(len(lon), dtype=np.intp), geod=geod)["area_km2"].sum()
    options = method.options()
    least = max(options["min_samples"] or 0, options.get("min_cluster_size", 0))
    least /= 1 if rows.weights is None else rows.weights[members].mean()
    size = int(min(n, max(budget, _CLUSTERS_OF_ROOM * least, 1)))
    if method.chooses_eps:
        method = method.with_options(eps=f"{np.nanmax(outcome.cluster_columns['eps_m'])}m")
    trials = []
    for _ in range(int(np.clip(budget // size, 1, _MOST_TRIALS))):
        # The disc lies around a pole, where the area within a parallel follows the sine of its latitude.
        sines = 1 - rng.random(size) * min(2, area_m2 * size / n / (2 * np.pi * geod.a * geod.b))
        points = outcome.earth.embed(rng.uniform(-180, 180, size), np.degrees(np.arcsin(sines)))
        drawn = rows.take(rng.permutation(members)[:size])
        own = Rows(times=drawn.times)
        weights = None if drawn.weights is None else np.maximum(drawn.weights, 1e-9 * least)
        labels = estimate(method, Sample.of(method, outcome.earth, points, weights, rows=own)).labels
        sizes = np.bincount(labels + 1)[1:]
        n_giants = (sizes > _GIANT_SHARE * size).sum()  # Over the whole area, such a cluster is still one.
        trials.append([n_giants + (len(sizes) - n_giants) * n / size, sizes.sum() * n / size])
    return np.median(trials, axis=0)
