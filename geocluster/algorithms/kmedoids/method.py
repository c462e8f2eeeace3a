"""A whole k-medoids fit: find a good start, then swap on all the points."""

from dataclasses import replace

import numpy as np

from geocluster.algorithms.budget import share_budget
from geocluster.algorithms.estimator import Fit
from geocluster.algorithms.job import Job
from geocluster.algorithms.kmeans.engine import fit_centers
from geocluster.algorithms.kmedoids.search import (
    draw_rows,
    search_medoids,
    snap_to_rows,
    summarise,
    tabulate,
)
from geocluster.algorithms.kmedoids.swaps import BATCH, Medoids
from geocluster.algorithms.loop import alternate
from geocluster.algorithms.partition import label_points, too_few_places
from geocluster.algorithms.sample import Sample
from geocluster.arrays import Floats, Ints
from geocluster.geometry.neighbours.cells import Cells
from geocluster.geometry.neighbours.places import merge_places
from geocluster.geometry.plane import Plane
from geocluster.geometry.space import Proposal, Space
from geocluster.methods.centers import KMedoidsMethod

_SEARCH_ROWS = 1000  # A table of all pairs among this many takes some milliseconds.
_ROWS_PER_CLUSTER = 6


def fit(method: KMedoidsMethod, sample: Sample) -> Fit:
    """Choose the rows with the least Σ w·d that the search finds. A row of weight 0 is never a centre."""
    job, points = Job.read(method, sample), sample.points
    site_rows, site_weights, weights = _merge_into_fixed(job, points, sample.weights)
    rows, weights = _distinct_places(job, points, weights)
    places = np.hstack([job.fixed, points[:, rows]])
    rows, weights = np.append(site_rows, rows), np.append(site_weights, weights)

    space, search_points = job.space, places
    if space.costly and len(rows) <= space.all_pairs_rows and job.k > job.n_fixed:
        space = tabulate(space, places)  # Then the function is called just once for each pair.
        search_points = space.all_points()
    start, is_settled = _find_start(job, space, search_points, weights, places)
    sweeps = _Sweeps(job, Medoids(space, search_points, weights, start, job.n_fixed), is_settled)
    descent = alternate(sweeps, start[None].astype(np.float64), max_iter=job.max_iter, tol=0, tick=job.tick)
    path = [numbers[0].astype(np.intp) for numbers in descent.path]
    if job.space.tabulated and descent.objective == 0:
        _refuse_duplicates(job, places[:, path[-1]])
    descent = replace(descent, path=[places[:, medoids] for medoids in path])
    labels = label_points(job.space, points, descent.centers)
    model_space = (
        job.space.builtin if job.space.tabulated else job.space
    )  # A model shouldn't hold the matrix.
    return Fit(model_space, labels, descent.centers, descent, center_rows=rows[path[-1]])


def _merge_into_fixed(job: Job, points: Floats, weights: Floats) -> tuple[Ints, Floats, Floats]:
    """Return each fixed centre's first row (or -1), the weight at each, and the weights of other rows."""
    site_rows = np.full(job.n_fixed, -1)
    if not job.n_fixed:
        return site_rows, np.zeros(0), weights
    n_axes = job.space.n_axes
    sites = job.space.builtin.nearest(points, job.fixed)
    on_site = (points[:n_axes] == job.fixed[:n_axes, sites]).all(axis=0)
    occupied, first = np.unique(sites[on_site], return_index=True)
    site_rows[occupied] = np.flatnonzero(on_site)[first]
    site_rows = site_rows[job.space.builtin.nearest(job.fixed, job.fixed)]  # A site may be listed twice.
    site_weights = np.bincount(sites, weights * on_site, job.n_fixed).astype(np.float64)
    return site_rows, site_weights, weights * ~on_site


def _distinct_places(job: Job, points: Floats, weights: Floats) -> tuple[Ints, Floats]:
    """Return a row for each place, and its weight. Where a tree can be built, neighbours are adjacent."""
    rows, merged = merge_places(job.space, points, weights)
    if len(rows) < job.k - job.n_fixed:
        raise too_few_places(job.k, len(rows) + job.n_fixed, len(weights))
    if job.space.follows_chords and len(rows) > BATCH:
        cells = Cells(points.take(rows, axis=1), merged, job.space.n_axes)
        cells.grow(4 * len(rows) // BATCH, power=1)
        rows = rows[cells.order]
    return rows, merged


def _refuse_duplicates(job: Job, medoids: Floats) -> None:
    """Raise if two medoids of a matrix are at no distance either way, since they are then one place."""
    table = job.space.table(medoids, medoids)
    n_duplicates = np.count_nonzero(np.tril(table + table.T == 0, -1)[job.n_fixed :].any(axis=1))
    if n_duplicates:
        raise too_few_places(job.k, job.k - int(n_duplicates))


def _find_start(job: Job, space: Space, points: Floats, weights: Floats, places: Floats) -> tuple[Ints, bool]:
    """Choose the first medoids, and say if no swap can help. `points` are the `places`, in `space`."""
    n_fixed, searching = job.n_fixed, job.effort.n_rounds > 0
    if job.k == n_fixed:
        return np.arange(n_fixed), True
    size = max(_SEARCH_ROWS, _ROWS_PER_CLUSTER * job.k)
    if searching and space.follows_chords and len(weights) > _SEARCH_ROWS:
        # Among many rows, the best medoids lie close to the best medians, which are quicker to find.
        with share_budget(1 / 2):  # The swaps that follow take the other half.
            medians, _ = fit_centers(
                replace(job, max_iter=20), places[:, n_fixed:].copy(), weights[n_fixed:].copy()
            )
        return snap_to_rows(space, places, medians.centers, n_fixed), False
    rows = np.arange(len(weights))
    if searching and not (space.tabulated or space.follows_chords):
        if len(rows) > size:
            some, merged = summarise(space, points[:, n_fixed:], weights[n_fixed:], size, power=1)
            rows, weights = np.append(rows[:n_fixed], n_fixed + some), np.append(weights[:n_fixed], merged)
        space = tabulate(space, points[:, rows])
        points = space.all_points()
    if isinstance(job.init, str):
        starts = [draw_rows(job, space, points, weights, rng) for rng in job.rng.spawn(job.effort.n_starts)]
    else:
        starts = [snap_to_rows(job.space, places[:, rows], np.hstack([job.fixed, job.init]), n_fixed)]
    found, is_settled = search_medoids(job, space, points, weights, starts) if searching else (starts, False)
    return rows[found[0]], is_settled and len(rows) == places.shape[1]


class _Sweeps:
    """These steps give the alternating loop row numbers as centres, and a sweep of swaps as its M-step."""

    def __init__(self, job: Job, medoids: Medoids, is_settled: bool) -> None:
        self.job, self.medoids, self.is_settled = job, medoids, is_settled
        self.space: Space = Plane(1)
        self.objective = self._exact_loss()

    def assign(self, centers: Floats) -> tuple[Floats, bool]:
        return centers, True  # The swaps keep the assignment up to date.

    def propose(self, centers: Floats, thorough: bool) -> Proposal:
        proposal = Proposal.blank(centers)
        proposal.objective[0] = self.objective
        if self._sweep():
            self.objective = self._exact_loss()
            # Geodesic swaps are priced by an estimate, which may mistake a tie for a gain.
            if self.objective < proposal.objective[0]:
                proposal.centers = self.medoids.rows[None].astype(np.float64)
                proposal.shift = np.abs(proposal.centers - centers)[0]
        return proposal

    def _sweep(self) -> bool:
        medoids = self.medoids
        if self.is_settled:
            return False
        affordable = len(medoids.weights) - medoids.n_fixed <= medoids.space.all_pairs_rows
        return medoids.try_neighbours() or (affordable and medoids.try_all(self.job.rng))

    def _exact_loss(self) -> float:
        medoids, space = self.medoids, self.medoids.space
        if not space.in_metres:
            return medoids.loss
        centers = medoids.points[:, medoids.rows]
        lengths = space.lengths(medoids.points, centers, space.nearest(medoids.points, centers))
        return float((medoids.weights * lengths).sum())
