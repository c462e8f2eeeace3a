"""HDBSCAN (Campello, Moulavi and Sander, 2013): DBSCAN's clusters at every radius, and those that last."""

import numpy as np

from geocluster.algorithms.density.hierarchy import Hierarchy, build_hierarchy, choose_regions
from geocluster.algorithms.density.noise import notice_all_noise
from geocluster.algorithms.estimator import Fit
from geocluster.algorithms.place_labels import fit_of_places, fit_of_rows
from geocluster.algorithms.sample import Sample
from geocluster.arrays import Floats, Ints
from geocluster.errors import option
from geocluster.geometry.neighbours.places import Places
from geocluster.geometry.neighbours.queries import ROUNDED_DOWN, core_chords, nearest_places
from geocluster.geometry.neighbours.spanning import spanning_links
from geocluster.geometry.neighbours.tables import DistanceLists
from geocluster.geometry.units import read_length
from geocluster.methods.density import HdbscanMethod
from geocluster.notices import notice
from geocluster.options import check_number

_TINY = 1e-300


def fit(method: HdbscanMethod, sample: Sample) -> Fit:
    """Build the hierarchy of clusters over all densities, and choose from it."""
    # A weight may be in any unit, but a cluster of rows needs two.
    size = asked = check_number(
        method.min_cluster_size, "min_cluster_size", _TINY if sample.is_weighted else 2
    )
    if method.min_samples is not None:
        asked = check_number(method.min_samples, "min_samples", _TINY if sample.is_weighted else 1)
    size, samples = size / sample.weight_unit, asked / sample.weight_unit
    gap = method.cluster_selection_epsilon
    gap = read_length(gap, "cluster_selection_epsilon", sample.space.in_metres) if gap else 0.0
    leaves_only = method.cluster_selection_method == "leaf"
    cause = f"the data has no two dense parts that each reach {option('min_cluster_size')}"
    is_heavy_enough = sample.weights.sum() >= max(2 * size, samples) * ROUNDED_DOWN
    if sample.space.tabulated:
        labels, strengths = np.full(len(sample.weights), -1), np.zeros(len(sample.weights))
        if is_heavy_enough:
            hierarchy = _table_hierarchy(sample, samples, size)
            chosen = choose_regions(hierarchy, sample.weights, leaves_only, gap)
            labels, strengths = _label(hierarchy, chosen, hierarchy.regions, hierarchy.levels)
        if labels.max() < 0:
            notice(f"Every row is noise: {cause}.")
        return fit_of_rows(sample, labels, probabilities=strengths)
    places, weightless = Places.gather(sample.space, sample.points, sample.weights), sample.weightless
    n = len(places)
    labels, strengths = np.full(n + weightless.shape[1], -1), np.zeros(n + weightless.shape[1])
    if is_heavy_enough:
        hierarchy = _hierarchy(places, samples, size)
        chosen = choose_regions(hierarchy, places.weights, leaves_only, gap)
        labels, strengths = _memberships(places, weightless, samples, hierarchy, chosen)
    if labels.max() < 0:
        remedy = f"With method 'dbscan' and min_samples={asked:g}, clusters"
        notice_all_noise(places, asked, sample.weight_unit, f"{cause}. {remedy}")
    probabilities = places.to_rows(strengths[:n], strengths[n:])
    return fit_of_places(places, labels[:n], labels[n:], probabilities=probabilities)


def _hierarchy(places: Places, samples: float, size: float) -> Hierarchy:
    cores = core_chords(places, places.points, samples)
    links = spanning_links(places, np.arange(len(places)), cores)
    links = links._replace(lengths=places.space.chord_to_length(links.lengths))
    return build_hierarchy(links, places.space.chord_to_length(cores), places.weights, size * ROUNDED_DOWN)


def _table_hierarchy(sample: Sample, samples: float, size: float) -> Hierarchy:
    lists = DistanceLists.of(sample.table)
    cores = lists.core_lengths(sample.weights, samples * ROUNDED_DOWN)
    links = lists.spanning_links(sample.weights, cores)
    return build_hierarchy(links, cores, sample.weights, size * ROUNDED_DOWN)


def _memberships(
    places: Places, weightless: Floats, samples: float, hierarchy: Hierarchy, chosen: Ints
) -> tuple[Ints, Floats]:
    """The label and strength of each place, and then of each `weightless` point."""
    # A point with no weight changes nothing, and joins its nearest place once it is dense enough itself.
    nearest = nearest_places(places, weightless, 1)[0][:, 0]
    own_levels = places.space.chord_to_length(core_chords(places, weightless, samples))
    levels = np.append(hierarchy.levels, np.maximum(hierarchy.levels[nearest], own_levels))
    return _label(hierarchy, chosen, np.append(hierarchy.regions, hierarchy.regions[nearest]), levels)


def _label(hierarchy: Hierarchy, chosen: Ints, regions: Ints, levels: Floats) -> tuple[Ints, Floats]:
    """The label and strength of points that join these `regions` at these `levels`."""
    regions = np.where(levels < hierarchy.tops[chosen[regions]], chosen[regions], -1)
    numbers, strengths = np.append(np.cumsum(chosen == np.arange(len(chosen))) - 1, -1), np.zeros(len(levels))
    np.divide(hierarchy.lowest_levels[regions], levels, out=strengths, where=regions >= 0)
    return numbers[regions], np.minimum(strengths, 1)
