"""Plans that have drifted, and the integer program that says how little need move to even them."""

import geopandas as gpd
import numpy as np
import shapely
from scipy.optimize import LinearConstraint, milp
from scipy.sparse import csr_array, eye, kron, vstack
from scipy.sparse.csgraph import connected_components, shortest_path

import geocluster as geo


def mosaic(n, seed, west=0):
    """Polygons that tile a square of 4°, in degrees that run on past 180, and their rook neighbours."""
    places = np.random.default_rng(seed).uniform((west, 10), (west + 4, 14), (n, 2))
    cells = shapely.get_parts(shapely.voronoi_polygons(shapely.multipoints(places), ordered=True))
    shapes = shapely.intersection(cells, shapely.box(west, 10, west + 4, 14))
    first, second = shapely.STRtree(shapes).query(shapes, predicate="intersects")
    shared = shapely.length(shapely.intersection(shapes[first], shapes[second])) * (first != second)
    borders = csr_array((shared, (first, second)), (n, n))
    borders.eliminate_zeros()
    return shapes, borders


def on_the_map(shapes):
    """The shapes with longitudes from -180 to 180, in two parts where they cross."""
    east = shapely.intersection(shapes, shapely.box(-180, -90, 180, 90))
    west = shapely.transform(shapely.difference(shapes, east), lambda xy: xy - [360, 0])
    return gpd.GeoSeries(shapely.union(east, west), crs=4326)


def drifted(n, k, seed, west=0, drift=0.3):
    """A layer whose `plan` was even before its `people` grew toward one side, and its borders' lengths."""
    (shapes, borders), rng = mosaic(n, seed, west), np.random.default_rng(seed)
    layer = gpd.GeoDataFrame({"before": rng.lognormal(0, 0.6, n)}, geometry=on_the_map(shapes))
    layer["plan"] = geo.cluster(
        layer, k, weight="before", balanced=0.05, contiguous=True, effort="none"
    ).labels
    across = (shapely.get_coordinates(shapely.centroid(shapes)) - (west + 2, 12)) @ rng.normal(size=2)
    layer["people"] = layer.before * np.exp(drift * across / across.std() + rng.normal(0, 0.1, n))
    return layer, borders


def grid(side=8):
    """Squares in four quarters, of which the first, Ann's, is the heaviest."""
    x, y = np.divmod(np.arange(side * side), side)
    reps = np.array(["Ann", "Bo", "Cy", "Di"])[2 * (x >= side / 2) + (y >= side / 2)]
    columns = {"rep": reps, "sales": np.where(reps == "Ann", 3, 2), "x": x, "y": y}
    return gpd.GeoDataFrame(columns, geometry=shapely.box(x, y, x + 1, y + 1), crs=4326)


def pieces(borders, labels):
    """The number of pieces of each cluster that has rows."""
    return [connected_components(borders[labels == each][:, labels == each])[0] for each in np.unique(labels)]


def border(borders, labels):
    first, second = borders.nonzero()
    return borders[first, second][labels[first] != labels[second]].sum() / 2


def least_moved(weights, current, tolerance, borders=None, enough=np.inf):
    """The least weight that must move. With `borders`, each cluster is in one piece.

    Two rows of a cluster need a third in every set that separates them (Carvajal and others, 2013). Those
    constraints are added for the pieces of each solution, until it has none to spare. Each solution is a
    lower bound, and one that reaches `enough` is returned at once.
    """
    n, k = len(weights), current.max() + 1
    costs, mean = (weights[:, None] * (current[:, None] != np.arange(k))).ravel(), weights.sum() / k
    rules = [
        LinearConstraint(kron(eye(n), np.ones((1, k))), 1, 1),
        LinearConstraint(kron(weights[None], eye(k)), (1 - tolerance) * mean, (1 + tolerance) * mean),
    ]
    cuts = []

    def separate(cluster, row, other, between):
        cut = np.zeros((n, k))
        cut[between, cluster], cut[[row, other], cluster] = -1, 1
        cuts.append(csr_array(cut.reshape(1, -1)))

    if borders is not None:
        hops = shortest_path(borders, unweighted=True)
        depths = np.where(current[:, None] == current, np.inf, hops).min(axis=1)
        for cluster in range(k):
            core = np.where(current == cluster, depths * weights, 0).argmax()
            for row in np.flatnonzero(current != cluster):
                for ring in range(1, int(hops[row, core])):
                    separate(cluster, row, core, (hops[row] == ring) & (hops[core] <= hops[row, core] + ring))
    while True:
        found = milp(
            costs,
            constraints=[*rules, *([LinearConstraint(vstack(cuts), ub=1)] if cuts else [])],
            integrality=1,
            bounds=(0, 1),
            options={"mip_rel_gap": 0.01, "node_limit": 2_000},
        )
        if found.status:  # The search was cut short, and its bound is all that is known.
            return found.mip_dual_bound
        labels = found.x.reshape(n, k).argmax(axis=1)
        if borders is None or found.mip_dual_bound >= enough or max(pieces(borders, labels)) == 1:
            return found.mip_dual_bound
        for cluster in range(k):
            members = np.flatnonzero(labels == cluster)
            parts = connected_components(borders[members][:, members])[1]
            main = members[parts == np.bincount(parts).argmax()]
            for stray in (members[parts == part] for part in {*parts} - {np.bincount(parts).argmax()}):
                around = np.flatnonzero(hops[stray].min(axis=0) == 1)
                for row in stray:
                    separate(
                        cluster, row, main[(depths * weights * (current == cluster))[main].argmax()], around
                    )
