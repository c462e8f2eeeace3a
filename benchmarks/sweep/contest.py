"""What a row of the sweep is made of."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from sklearn.metrics import adjusted_rand_score

from benchmarks.workloads import WGS84, lonlat_of, unit_vectors


@dataclass(frozen=True)
class Contest:
    """Two ways to do one job. `judge` takes their two results, and words how ours compares."""

    ours: Callable
    peer: Callable
    judge: Callable = lambda ours, peer: ""


@dataclass(frozen=True)
class Job:
    """`prepare` makes the contest for a number of rows, and isn't timed. It may write files here."""

    name: str
    interface: str
    peer: str
    sizes: tuple[int, ...]
    prepare: Callable[[int], Contest]


def loss_ratio(loss):
    """A judge that divides our loss by the peer's, so that under 1 is better."""
    return lambda ours, peer: f"{loss(ours) / loss(peer):.3f} of its loss"


def agreement(ours, peer):
    return f"Rand index {adjusted_rand_score(ours, peer):.3f}"


def label_loss(lonlat, weights=1):
    """A judge of labels, by the squared pyproj distances to each cluster's mean."""
    vectors = unit_vectors(lonlat).T * weights

    def loss(labels):
        means = lonlat_of(np.column_stack([np.bincount(labels, axis) for axis in vectors]))
        return (weights * WGS84.inv(*lonlat.T, *means[labels].T)[2] ** 2).sum()

    return loss_ratio(loss)
