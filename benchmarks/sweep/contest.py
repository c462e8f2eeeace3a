"""What a row of the sweep is made of."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from benchmarks.workloads import WGS84, lonlat_of, unit_vectors


@dataclass(frozen=True)
class Contest:
    """Several ways to do one job. Their results are judged by `loss`, or as labels that should agree."""

    ours: Callable
    peers: dict[str, Callable]
    loss: Callable | None = None
    gives_labels: bool = False


@dataclass(frozen=True)
class Job:
    """`prepare` makes the contest for a number of rows, and isn't timed. It may write files here."""

    name: str
    interface: str
    sizes: tuple[int, ...]
    prepare: Callable[[int], Contest]
    warm_up_size: int = 1000


def label_loss(lonlat, weights=1):
    """A judge of labels, by the squared pyproj distances to each cluster's mean."""
    vectors = unit_vectors(lonlat).T * weights

    def loss(labels):
        means = lonlat_of(np.column_stack([np.bincount(labels, axis) for axis in vectors]))
        return (weights * WGS84.inv(*lonlat.T, *means[labels].T)[2] ** 2).sum()

    return loss
