"""Choose DBSCAN's `eps` from each place's distance to its `min_samples`-th neighbour, its core distance.

As in Byers and Raftery's (1998) removal of clutter, the sparsest large share of the places is taken for an
even background, whose core distances are known. `eps` is the length that best parts denser places from it.
"""

from collections.abc import Callable

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.signal import find_peaks

from geocluster.algorithms.density.neighbourhoods import has_edges
from geocluster.algorithms.density.noise import rounded_up, spelled_length
from geocluster.algorithms.sample import Sample
from geocluster.arrays import Floats, Ints
from geocluster.errors import option
from geocluster.geometry.neighbours.places import Places
from geocluster.geometry.neighbours.queries import ROUNDED_DOWN, core_chords
from geocluster.geometry.neighbours.tables import DistanceLists
from geocluster.methods.density import DbscanMethod
from geocluster.notices import notice

_SIMULATED_PLACES = 50_000
_BINS_PER_SPREAD = 4
_PROMINENCE = 1.0  # A peak's square root stands this far above its valley's, which is two standard errors.
_FALSE_CORE_COST = 4  # A core in the background is this many times as bad as one that a cluster lacks.
_SLACK = 0.05  # The last of the gain is from places beside clusters, which needn't be cores to join one.


def choose_eps(method: DbscanMethod, sample: Sample, label: Callable[[float], Ints]) -> tuple[float, Floats]:
    """Choose `eps`, say why, and return it with the core distances. `label` runs DBSCAN at any length."""
    lengths, weights, enough = core_distances(method, sample)
    known = lengths[(lengths > 0) & (lengths < np.inf)]
    eps = known[0] / 2 if len(known) else 1.0
    reason = "no scale stands out, since the rows are few or evenly scattered. At {}, it finds none dense"
    if len(known) > 1:
        # A place with too few neighbours in a table is farther from them than any that has enough.
        logs = np.log(np.minimum(lengths[lengths > 0], 2 * known[-1]))
        n_axes = 2 if sample.space.geographic or sample.space.tabulated else sample.space.n_axes
        even, n_together = _even_logs(weights, enough, n_axes)
        if (parting := _parting_log(logs, even, n_together)) is not None:
            eps, reason = np.exp(parting), "it is {}, which best parts the dense rows from the sparsest"
        elif _is_uneven(logs, even) or _falls_apart(label(2 * np.exp(_bend_log(logs)))):
            eps, reason = (
                np.exp(_bend_log(logs)),
                "the rows have no even background, so it is {}, which most reach",
            )
    eps = rounded_up(eps, 3)
    notice(
        f"{sample.whose}For {option('eps')}, {reason.format(spelled_length(eps, sample.space.in_metres))}."
    )
    return eps, lengths


def core_distances(method: DbscanMethod, sample: Sample) -> tuple[Floats, Floats, float]:
    """The places' core distances in rising order, their weights, and the weight that makes a core.

    If each row is a core by itself, they are the distances to the nearest other place.
    """
    space, weights = sample.space, sample.weights
    enough = method.min_samples / sample.weight_unit * ROUNDED_DOWN
    places = Places.gather(space, sample.points, weights)
    if places.weights.min() >= enough:
        places.weights, weights, enough = np.ones(len(places)), np.sign(weights), 2.0
    if space.tabulated:
        lengths = DistanceLists.of(sample.table).core_lengths(weights, enough)[weights > 0]
        return np.sort(lengths), places.weights, enough
    lengths = space.chord_to_length(chords := core_chords(places, places.points, enough))
    lengths[chords == np.inf] = np.inf
    if (
        has_edges(method, sample)
        and sample.rows.outlines
        and len(known := chords[(chords > 0) & (chords < np.inf)])
    ):
        from geocluster.geometry.neighbours.between_shapes import shapes_within

        # Listing the pairs any farther would take too long, and there the centres can stand for the shapes.
        radius = 2 * float(np.quantile(known, 0.25))
        gaps = DistanceLists.of(shapes_within(space, [sample.rows.outlines], radius))
        gaps_at = gaps.core_lengths(weights, enough)[places.first_rows]
        lengths = np.where(gaps_at < np.inf, gaps_at, np.maximum(lengths, radius))
    return np.sort(lengths), places.weights, enough


def _even_logs(weights: Floats, enough: float, n_axes: int) -> tuple[Floats, float]:
    """The sorted logs of the core distances of places scattered at random, and how many make a core."""
    rng = np.random.default_rng(0)
    totals = np.append(0, rng.choice(weights, _SIMULATED_PLACES + len(weights)).cumsum())
    n_others = totals.searchsorted(totals[:_SIMULATED_PLACES] + enough) - np.arange(_SIMULATED_PLACES) - 1
    # In a Poisson process, the volume that holds the nearest n others has a gamma distribution.
    n_others = np.append(n_others[n_others > 0], 1 + np.median(n_others))
    return np.sort(np.log(rng.gamma(n_others))) / n_axes, 1 + float(np.median(n_others))


def _parting_log(logs: Floats, even: Floats, n_together: float) -> float | None:
    """The log of the length under which the most places are not of the background, if there are enough."""
    spread = max(float(np.diff(np.quantile(even, [0.16, 0.84]))[0]) / 2, 0.01)
    mode, even_mode = (_last_mode(each, spread, n_together) for each in (logs, even))
    n_background = (logs >= mode).sum() / (even >= even_mode).mean()
    expected = n_background * even.searchsorted(logs - mode + even_mode) / len(even)
    gains = np.where(logs < mode, 1 + np.arange(len(logs)) - _FALSE_CORE_COST * expected, 0)
    if gains.max() < 2 * n_together + 3 * np.sqrt(n_together * expected[gains.argmax()]):
        return None
    return logs[np.argmax(gains >= (1 - _SLACK) * gains.max())]


def _last_mode(logs: Floats, spread: float, n_together: float) -> float:
    """The last peak of the logs' histogram that is more than chance, or else its highest."""
    edges = np.arange(logs[0] - 4 * spread, logs[-1] + 4 * spread, spread / _BINS_PER_SPREAD)
    counts = gaussian_filter1d(np.histogram(logs, edges)[0] * 2.0 * _BINS_PER_SPREAD, _BINS_PER_SPREAD * 0.7)
    # Places that are near one another have alike core distances, so several count as one.
    peaks = find_peaks(np.sqrt(counts / n_together**0.5), prominence=_PROMINENCE)[0]
    return edges[peaks[-1] if len(peaks) else counts.argmax()] + spread / _BINS_PER_SPREAD / 2


def _bend_log(logs: Floats) -> float:
    """The knee of the curve's upper half, which lies farthest below the line between its ends."""
    upper = logs[len(logs) // 2 :]
    return upper[np.argmax(np.linspace(upper[0], upper[-1], len(upper)) - upper)]


def _is_uneven(logs: Floats, even: Floats) -> bool:
    """Whether the core distances vary by a factor of two, over and above chance."""
    own, by_chance = (np.diff(np.quantile(each, [0.1, 0.9]))[0] for each in (logs, even))
    return bool(own > np.hypot(by_chance * (1 + 4 / np.sqrt(len(logs))), np.log(2)))


def _falls_apart(labels: Ints) -> bool:
    """Whether empty space parts a tenth of the clustered rows from the largest cluster."""
    sizes = np.bincount(labels + 1)[1:]
    return bool(sizes.max(initial=0) < 0.9 * sizes.sum())
