"""Which rows of a sample touch."""

from geocluster.algorithms.sample import Sample
from geocluster.arrays import Ints
from geocluster.errors import InputError, option
from geocluster.geometry.adjacency.graph import Adjacency, find_adjacency


def check_has_graph(sample: Sample) -> None:
    """Refuse a sample whose clusters can't be kept in one piece."""
    if not sample.rows.footprints.tell_neighbours:
        raise InputError(
            f"These rows have no places, so nothing says which of them touch. Give {option('adjacency')} as "
            "a matrix or a libpysal graph."
        )


def sample_adjacency(sample: Sample, rule: object, labels: Ints | None = None) -> Adjacency:
    """The connected graph of the rows. `rule` is the option `adjacency`; `labels` are the clusters so far."""
    check_has_graph(sample)
    places, on_earth, shapes, given = sample.rows.footprints
    places = sample.points[: sample.space.n_axes].T if places is None else places
    return find_adjacency(places, on_earth, shapes, rule if isinstance(rule, str) else None, given, labels)
