"""Which rows of a sample touch."""

from geocluster.algorithms.sample import Sample
from geocluster.arrays import Ints
from geocluster.errors import InputError, option
from geocluster.geometry.adjacency.graph import Adjacency, find_adjacency


def check_has_graph(sample: Sample) -> None:
    """Refuse a sample whose clusters can't be kept in one piece."""
    if sample.places is None and sample.adjacency is None:
        raise InputError(
            f"These rows have no places, so nothing says which of them touch. Give {option('adjacency')} as "
            "a matrix or a libpysal graph."
        )


def sample_adjacency(sample: Sample, rule: object, labels: Ints | None = None) -> Adjacency:
    """The connected graph of the rows. `rule` is the option `adjacency`; `labels` are the clusters so far."""
    check_has_graph(sample)
    if sample.places is not None:
        word = rule if isinstance(rule, str) else None
        return find_adjacency(sample.places, sample.on_earth, sample.shapes, word, sample.adjacency, labels)
    return find_adjacency(sample.points[: sample.space.n_axes].T, on_earth=False, given=sample.adjacency)
