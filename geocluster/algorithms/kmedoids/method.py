"""A whole k-medoids fit: find a good start, then swap on all the points."""

from dataclasses import replace

import numpy as np

from geocluster.algorithms.estimator import Fit
from geocluster.algorithms.job import Job
from geocluster.algorithms.kmeans.engine import fit_centers
from geocluster.algorithms.kmedoids.search import draw_rows, search_medoids, snap, summarise, tabulate
from geocluster.algorithms.kmedoids.swaps import BATCH, Medoids
from geocluster.algorithms.loop import alternate
from geocluster.algorithms.partition import label_points, too_few_places
from geocluster.algorithms.sample import Sample
from geocluster.arrays import Floats, Ints
from geocluster.geometry.neighbours.cells import Cells
from geocluster.geometry.neighbours.places import merge_places
from geocluster.geometry.plane import Plane
from geocluster.geometry.space import Proposal, Space
from geocluster.methods import KMedoidsMethod

_SEARCH_ROWS = 1000
_ROWS_PER_CLUSTER = 6


def fit(method: KMedoidsMethod, sample: Sample) -> Fit:
    """The rows with the least Σ w·d that the search finds. A row of weight 0 is never a centre."""
    job, points = Job.read(method, sample), sample.points
    site_rows, site_weights, weights = _claim_fixed_sites(job, points, sample.weights)
    rows, weights = _distinct_places(job, points, weights)
    places = np.hstack([job.fixed, points[:, rows]])
    rows, weights = np.append(site_rows, rows), np.append(site_weights, weights)

    space, stand_ins = job.space, places
    if space.costly and len(rows) <= space.all_pairs_rows and job.k > job.n_fixed:
        space = tabulate(space, places)  # Then the function is called just once for each pair.
        stand_ins = space.all_points()
    start = _find_start(job, space, stand_ins, weights, places)
    sweeps = _Sweeps(job, Medoids(space, stand_ins, weights, start, job.n_fixed))
    descent = alternate(sweeps, start[None].astype(np.float64), max_iter=job.max_iter, tol=0, tick=job.tick)
    path = [numbers[0].astype(np.intp) for numbers in descent.path]
    if job.space.tabulated and descent.objective == 0:
        _refuse_twins(job, places[:, path[-1]])
    descent = replace(descent, path=[places[:, medoids] for medoids in path])
    labels = label_points(job.space, points, descent.centers)
    kept_space = job.space.ground if job.space.tabulated else job.space  # A model shouldn't hold the matrix.
    return Fit(kept_space, labels, descent.centers, descent, center_rows=rows[path[-1]])


def _claim_fixed_sites(job: Job, points: Floats, weights: Floats) -> tuple[Ints, Floats, Floats]:
    """For each fixed centre, the first row on it (or -1) and the weight there; and the weights left over."""
    site_rows = np.full(job.n_fixed, -1)
    if not job.n_fixed:
        return site_rows, np.zeros(0), weights
    n_axes = job.space.n_axes
    sites = job.space.ground.nearest(points, job.fixed)
    on_site = (points[:n_axes] == job.fixed[:n_axes, sites]).all(axis=0)
    claimed, first = np.unique(sites[on_site], return_index=True)
    site_rows[claimed] = np.flatnonzero(on_site)[first]
    site_rows = site_rows[job.space.ground.nearest(job.fixed, job.fixed)]  # A site may be listed twice.
    return (
        site_rows,
        np.bincount(sites, weights * on_site, job.n_fixed).astype(np.float64),
        weights * ~on_site,
    )


def _distinct_places(job: Job, points: Floats, weights: Floats) -> tuple[Ints, Floats]:
    """A row for each place, and its weight. In a smooth space, neighbours come together."""
    rows, merged = merge_places(job.space, points, weights)
    if len(rows) < job.k - job.n_fixed:
        raise too_few_places(job.k, len(rows) + job.n_fixed, len(weights))
    if job.space.follows_chords and len(rows) > BATCH:
        cells = Cells(points.take(rows, axis=1), merged, job.space.n_axes)
        cells.grow(4 * len(rows) // BATCH, power=1)
        rows = rows[cells.order]
    return rows, merged


def _refuse_twins(job: Job, medoids: Floats) -> None:
    """In a matrix, two rows at no distance either way are one place."""
    table = job.space.table(medoids, medoids)
    n_twins = np.count_nonzero(np.tril(table + table.T == 0, -1)[job.n_fixed :].any(axis=1))
    if n_twins:
        raise too_few_places(job.k, job.k - int(n_twins))


def _find_start(job: Job, space: Space, points: Floats, weights: Floats, places: Floats) -> Ints:
    """The medoids' rows. `points` in `space` stand for `places` in the job's."""
    n_fixed, searching = job.n_fixed, job.effort.n_rounds > 0
    if job.k == n_fixed:
        return np.arange(n_fixed)
    size = max(_SEARCH_ROWS, _ROWS_PER_CLUSTER * job.k)
    if searching and space.follows_chords and len(weights) > _SEARCH_ROWS:
        # Among many rows, the best medoids lie close to the best medians, which are quicker to find.
        medians, _ = fit_centers(
            replace(job, max_iter=20), places[:, n_fixed:].copy(), weights[n_fixed:].copy()
        )
        return snap(space, places, medians.centers, n_fixed)
    rows = np.arange(len(weights))
    if searching and not space.tabulated:
        if len(rows) > size:
            some, merged = summarise(space, points[:, n_fixed:], weights[n_fixed:], size, power=1)
            rows, weights = np.append(rows[:n_fixed], n_fixed + some), np.append(weights[:n_fixed], merged)
        space = tabulate(space, points[:, rows])
        points = space.all_points()
    if isinstance(job.init, str):
        starts = [draw_rows(job, space, points, weights, rng) for rng in job.rng.spawn(job.effort.n_starts)]
    else:
        starts = [snap(job.space, places[:, rows], np.hstack([job.fixed, job.init]), n_fixed)]
    return rows[search_medoids(job, space, points, weights, starts)[0] if searching else starts[0]]


class _Sweeps:
    """The steps of the loop, whose centres here are row numbers. An M-step is a sweep of swaps."""

    def __init__(self, job: Job, medoids: Medoids) -> None:
        self.job, self.medoids = job, medoids
        self.space: Space = Plane(1)
        self.objective = self._measure()

    def assign(self, centers: Floats) -> tuple[Floats, bool]:
        return centers, True  # The swaps keep the assignment up to date.

    def propose(self, centers: Floats, thorough: bool) -> Proposal:
        proposal = Proposal.blank(centers)
        proposal.objective[0] = self.objective
        if self._sweep():
            self.objective = self._measure()
            # Geodesic swaps are priced by an estimate, which may mistake a tie for a gain.
            if self.objective < proposal.objective[0]:
                proposal.centers = self.medoids.rows[None].astype(np.float64)
                proposal.shift = np.abs(proposal.centers - centers)[0]
        return proposal

    def _sweep(self) -> bool:
        medoids = self.medoids
        if self.job.k == self.job.n_fixed:
            return False
        affordable = len(medoids.weights) - medoids.n_fixed <= medoids.space.all_pairs_rows
        return medoids.try_neighbours() or (affordable and medoids.try_all(self.job.rng))

    def _measure(self) -> float:
        medoids, space = self.medoids, self.medoids.space
        if not space.in_metres:
            return medoids.loss
        centers = medoids.points[:, medoids.rows]
        lengths = space.lengths(medoids.points, centers, space.nearest(medoids.points, centers))
        return float((medoids.weights * lengths).sum())
