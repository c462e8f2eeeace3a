"""Find as few centres as possible that leave no row farther than a radius from one."""

import numpy as np
from scipy.sparse import csr_array, vstack
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from geocluster.algorithms.assignment.chord_costs import margin
from geocluster.algorithms.limits.coarsening import Coarsening
from geocluster.algorithms.limits.problem import Problem
from geocluster.algorithms.limits.radius.centers import RadiusConstrained
from geocluster.algorithms.limits.radius.sliding import fewer_centers
from geocluster.algorithms.loop import alternate
from geocluster.algorithms.partition import Partition, label_points
from geocluster.algorithms.solvers.dominance import maximal_sets
from geocluster.algorithms.solvers.set_cover import fewest_sets
from geocluster.arrays import Bools, Floats, Ints
from geocluster.geometry.space import SmoothSpace
from geocluster.memory import require_memory
from geocluster.threads import chunks, map_threads

_PAIRS = 2_000_000  # More pairs of a site and a place in its reach make the search slower, not better.
_PAIRS_PER_PLACE = 60  # Each place adds this many pairs to that allowance.
_MOST_SITES_PER_PLACE, _SITES_PER_TASK = 12, 8192
_WIDEST_ANGLE = 1.4  # A circle of nearly a hemisphere, in radians, can't be told from others by its width.
_DENSE = 16  # Where centres have fewer rows than this, the set cover leaves little to gain.
_BLOCK = 300  # A larger patch is cut into blocks of at most this many centres, anew in each pass.
_PASSES = 3  # Sliding is repeated up to this many times where patches were cut.


def reach(problem: Problem, centers: Floats, points: Floats | None = None) -> Floats:
    """Measure each row's distance from the nearest of `centers`, exactly if it is close to the radius."""
    space, radius = problem.space, problem.limits.radius
    points = problem.points if points is None else points
    if centers.shape[1] == 0:
        return np.full(points.shape[1], np.inf)
    labels = label_points(space, points, centers)
    lengths = space.lengths(points, centers, labels)
    close = np.flatnonzero(np.abs(lengths - radius) < margin(space, centers, radius))
    lengths[close] = space.distances(points[:, close], centers[:, labels[close]])
    return lengths


def uncovered(problem: Problem, centers: Floats) -> Bools:
    return reach(problem, centers) > problem.limits.radius


def find_cover(problem: Problem) -> Floats:
    """Return the fixed centres, and as few others as it takes to cover the rows."""
    job, centers = problem.job, problem.job.fixed
    # A second round is for rows that rounding left just outside.
    for with_free_sites in (True, False):
        if (left := uncovered(problem, centers)).any():
            found = _cover_by_sets(problem, problem.points.compress(left, axis=1), with_free_sites)
            centers = np.hstack([centers, found])
    for _ in range(_PASSES if job.effort.n_rounds else 0):
        if centers.shape[1] <= job.k:
            break
        centers, was_cut = _relax_dense_patches(problem, centers)
        if not was_cut:
            break
    return centers


def _relax_dense_patches(problem: Problem, centers: Floats) -> tuple[Floats, bool]:
    """Cover each patch of dense rows with fewer centres. Also say whether any was cut into blocks."""
    job, space, radius = problem.job, problem.space, problem.limits.radius
    dense = np.bincount(label_points(space, problem.points, centers), minlength=centers.shape[1]) >= _DENSE
    dense[: job.n_fixed] = False
    if dense.sum() < 2 or radius * space.inverse_semi_axes.max() > _WIDEST_ANGLE:
        return centers, False
    moving, points = (
        centers.compress(dense, axis=1),
        problem.points.compress(uncovered(problem, centers[:, ~dense]), axis=1),
    )
    blocks, was_cut = _blocks(moving[: space.n_axes].T, 2 * radius, job.rng)
    block_of_row = blocks[label_points(space, points, moving)]
    # A circle on the surface is as wide, measured straight, as the chord of its diameter.
    ball_radius = float(chord_within(space, 2 * radius)) / 2 * (1 - 1e-7)

    def relax(block: tuple[Ints, Ints]) -> Floats:
        rows, before = points.take(block[0], axis=1), moving.take(block[1], axis=1)
        if not block[0].size:
            return before[:, :0]
        row_axes, center_axes = (np.ascontiguousarray(each[: space.n_axes].T) for each in (rows, before))
        fewer = fewer_centers(row_axes, center_axes, ball_radius, 15 * job.effort.n_rounds)
        if len(fewer) == before.shape[1]:
            return before
        after = space.from_axes(np.ascontiguousarray(fewer.T))
        return after if reach(problem, after, rows).max() <= radius else before

    members = (_members(each, blocks.max() + 1) for each in (block_of_row, blocks))
    relaxed = map_threads(relax, zip(*members, strict=True))
    job.tick()
    return np.hstack([centers[:, ~dense], *relaxed]), was_cut


def _blocks(centers: Floats, apart: float, rng: np.random.Generator) -> tuple[Ints, bool]:
    """Number the patches of centres less than `apart`, halving large ones. Say whether any was halved."""
    first, second = KDTree(centers).query_pairs(apart, output_type="ndarray").T
    touching = csr_array((np.ones(len(first)), (first, second)), shape=(len(centers),) * 2)
    n_patches, blocks = connected_components(touching, directed=False)
    while (sizes := np.bincount(blocks)).max() > _BLOCK:
        members = np.flatnonzero(blocks == sizes.argmax())
        offsets = centers[members] - centers[members].mean(axis=0)
        # The direction is random, but tends to run along the patch.
        along = offsets @ (offsets.T @ rng.normal(size=len(members)))
        blocks[members[np.argsort(along)[: int(rng.uniform(0.35, 0.65) * len(members))]]] = len(sizes)
    return blocks, len(sizes) > n_patches


def _members(labels: Ints, k: int) -> list[Ints]:
    return np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels, minlength=k))[:-1])


def shrink_radius(problem: Problem, centers: Floats, patience: float = 8) -> Floats:
    """Shorten the longest distances, by moving each centre to the middle of its cluster's smallest circle."""
    job = problem.job
    steps = Partition(
        RadiusConstrained(problem.space, 0), problem.points, np.ones(len(problem.weights)), 2, job.n_fixed
    )
    longest = np.inf
    for _ in range(12):
        centers = alternate(steps, centers, max_iter=4, tol=1e-4, tick=job.tick).centers
        earlier, longest = longest, reach(problem, centers).max()
        # Give up once `patience` more rounds like the last would not be enough.
        if (
            longest <= problem.limits.radius
            or (longest - problem.limits.radius) / patience >= earlier - longest
        ):
            break
    return centers


def chord_within(space: SmoothSpace, length: Floats | float) -> Floats:
    """Return a chord so short that its ends are no more than `length` apart."""
    # In flat space the chord is the distance itself, and a row at exactly the radius must count.
    return space.chord_bracket(length)[0] if space.inverse_semi_axes.any() else np.asarray(length)


def thin_out(space: SmoothSpace, points: Floats, radius: float) -> tuple[Floats, Floats, float]:
    """Merge near points into as many places as is affordable. Give their slack, and the pairs in reach."""
    coarsening, best = Coarsening(space, points), None
    shares = 0.25 * 0.5 ** np.arange(8)
    for share in shares[-1:] if points.shape[1] ** 2 <= _PAIRS else shares:
        places, slack = coarsening.net(share * radius)
        axes = places[: space.n_axes].T
        sample = axes[:: 1 + len(axes) // 500]
        n_pairs = (
            len(axes)
            * KDTree(axes).query_ball_point(sample, chord_within(space, radius), return_length=True).mean()
        )
        if best is not None and n_pairs > (_PAIRS + _PAIRS_PER_PLACE * len(axes)) / 3:
            break
        best = places, slack, float(n_pairs)
        if not slack.any():
            break
    assert best is not None
    return best


def _cover_by_sets(problem: Problem, points: Floats, with_free_sites: bool) -> Floats:
    """Solve a set cover, whose sites are the places themselves and, if asked, points between them."""
    space, radius, job = problem.space, problem.limits.radius, problem.job
    places, slack, n_pairs = thin_out(space, points, radius)
    tree, sites = KDTree(places[: space.n_axes].T), places
    n_tries = int(np.clip((_PAIRS + _PAIRS_PER_PLACE * tree.n) / n_pairs, 1, _MOST_SITES_PER_PLACE))
    require_memory(40 * n_pairs * (1 + n_tries), "Covering these rows", "Use fewer rows, or fewer columns.")
    if with_free_sites:
        n_tries = max(n_tries, min(200, 2000 // tree.n))
        sites = np.hstack([places, _sites_between(space, places, slack, tree, radius, n_tries, job.rng)])
    chords = chord_within(space, radius - slack) * (1 if with_free_sites else 1 - 1e-6)
    holds = _places_reached(sites[: space.n_axes].T, tree, np.maximum(chords, 0))
    job.tick()
    work = (1 + job.effort.n_rounds) * min(400 * tree.n, 2_000_000 + 100 * tree.n)
    useful = maximal_sets(holds)
    return sites[:, useful[fewest_sets(holds[useful], work, job.rng)]]


def _places_reached(sites: Floats, places: KDTree, chords: Floats) -> csr_array:
    """Mark, in a row for each site, the places that lie within their own one of `chords`."""

    def collect(chunk: slice) -> csr_array:
        some = KDTree(sites[chunk], balanced_tree=False)
        pairs = some.sparse_distance_matrix(places, chords.max(), output_type="ndarray")
        near = pairs["v"] <= chords[pairs["j"]]
        ends = pairs["i"].astype(np.int32)[near], pairs["j"].astype(np.int32)[near]
        return csr_array((near[near], ends), shape=(some.n, places.n))

    return vstack(map_threads(collect, chunks(len(sites), _SITES_PER_TASK)), format="csr")


def _sites_between(
    space: SmoothSpace,
    places: Floats,
    slack: Floats,
    tree: KDTree,
    radius: float,
    n_tries: int,
    rng: np.random.Generator,
) -> Floats:
    """Draw centres of circles through two places.

    Any circle can be shifted until two of its places lie on its rim, so these suffice for a smallest cover.
    """
    first = np.arange(0, tree.n * n_tries, 2) // n_tries  # Each pair gives two circles.
    probes = rng.normal(size=(len(first), space.n_axes))
    probes *= (2 * radius * rng.random(len(first)) ** 0.5 / np.linalg.norm(probes, axis=1))[:, None]
    second = tree.query(tree.data[first] + probes, k=2, distance_upper_bound=2 * radius)[1]
    second = np.where(second[:, 0] == first, second[:, 1], second[:, 0])
    pairs = (np.minimum(first, second) * tree.n + np.maximum(first, second))[second < tree.n]
    first, second = np.array(np.divmod(np.unique(pairs), tree.n), dtype=np.int32)
    across = space.offsets(places, second, places, first)
    squares = (across**2).sum(axis=0)
    # The circles fall short of the radius, so that both places pass the cautious test by chords.
    shortfall = 1e-6 + 0.01 * (radius * space.inverse_semi_axes[0]) ** 2 / 4
    heights = (
        radius * (1 - min(shortfall, 0.01)) - np.maximum(slack[first], slack[second])
    ) ** 2 - squares / 4
    sideways = rng.normal(size=across.shape)
    sideways -= across * (sideways * across).sum(axis=0) / np.maximum(squares, np.finfo(float).tiny)
    sideways *= np.sqrt(np.maximum(heights, 0)) / np.maximum(np.linalg.norm(sideways, axis=0), 1e-6)
    close = squares <= 4 * radius**2
    steps = (across[:, close, None] / 2 + sideways[:, close, None] * [1, -1]).reshape(len(across), -1)
    return space.move(places.take(first[close].repeat(2), axis=1), steps)
