"""Each function here looks for a proof that no clustering keeps to a radius, and raises if it finds one."""

import numpy as np
from scipy.spatial import KDTree

from geocluster.algorithms.limits.coarsening import Coarsening
from geocluster.algorithms.limits.problem import Problem
from geocluster.algorithms.limits.radius.cover import reach, shrink_radius, uncovered
from geocluster.algorithms.limits.resources import clusters
from geocluster.algorithms.limits.rules import Impossible
from geocluster.errors import ROWS, option


def check_fixed_centers_reach(problem: Problem) -> None:
    """With no centre to place, every row must be within the radius of a fixed one."""
    limits, lengths = problem.limits, reach(problem, problem.job.fixed)
    if len(far := np.sort(problem.input_rows[lengths > limits.radius])):
        raise Impossible.because(
            f"the nearest fixed centre is up to {limits.length(lengths.max())} from {ROWS}, "
            f"beyond the {limits.radius_option}. Raise that, or raise k.",
            far,
        )


def check_enough_clusters(problem: Problem, n_found: int) -> None:
    """Count rows that are over two radii apart, and so need a cluster each. Check a lone circle exactly."""
    job, space, limits = problem.job, problem.space, problem.limits
    radius, n_free = limits.radius, job.k - job.n_fixed
    left = uncovered(problem, job.fixed)
    coarsening = Coarsening(space, problem.points.compress(left, axis=1))
    coarsening.net(radius / 8)
    tree = KDTree(coarsening.examples()[: space.n_axes].T)
    apart = _two_radii(problem)
    crowding = tree.query_ball_point(tree.data, apart, return_length=True)
    n_apart = 0
    while n_apart <= n_free and crowding.min() <= tree.n:
        crowding[tree.query_ball_point(tree.data[crowding.argmin()], apart)] = tree.n + 1
        n_apart += 1
    start = f"{clusters(job.k)} can't keep every row within the {limits.radius_option}"
    remedy = f"It takes at most {n_found:,}."
    if n_apart > n_free:
        beyond = " beyond the fixed centres' reach" if job.n_fixed else ""
        raise Impossible.because(
            f"{start}, as at least {n_apart:,} rows{beyond} are over twice that apart. {remedy}"
        )
    if n_free == 1 and radius * space.inverse_semi_axes[0] < 1:
        rest = problem.only(left)
        needed = reach(rest, shrink_radius(rest, rest.points[:, :1].copy(), patience=np.inf)).max()
        if needed > radius * (1 + 1e-4):
            raise Impossible.because(
                f"{start}, as the smallest circle has a radius of {limits.length(needed)}. {remedy}"
            )


def check_enough_neighbours(problem: Problem, least: int) -> None:
    """Refuse a row that has fewer than `least` rows within two radii, since its cluster lies there."""
    if least < 2:
        return
    limits, tree = problem.limits, KDTree(problem.points[: problem.space.n_axes].T)
    # A row in a small cell with enough others needs no search.
    coarsening = Coarsening(problem.space, problem.points)
    coarsening.net(limits.radius)
    sizes = coarsening.cells.weights.astype(np.intp)
    doubtful = coarsening.cells.order[np.repeat(sizes < least, sizes)]
    counts = tree.query_ball_point(tree.data[doubtful], _two_radii(problem), return_length=True)
    if len(lonely := np.sort(problem.input_rows[doubtful[counts < least]])):
        even = limits.balanced or limits.tolerances
        cause = option("min_size" if least == limits.min_size else "balanced" if even else "min_weight")
        raise Impossible.because(
            f"{cause} asks for {least:,} rows in a cluster, but as few as {counts.min():,} lie within twice "
            f"{option('max_radius')} of {ROWS}.",
            lonely,
        )


def _two_radii(problem: Problem) -> float:
    """Return a chord past which two points are more than two radii apart."""
    return float(problem.space.chord_bracket(2 * problem.limits.radius * (1 + 1e-9))[1])
