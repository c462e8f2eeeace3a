"""What to tell the user when a density fit finds no cluster."""

import numpy as np

from geocluster.errors import option
from geocluster.geometry.ellipsoid import Ellipsoid
from geocluster.geometry.neighbours import ROUNDED_DOWN, chord_to_length, core_chords
from geocluster.geometry.places import Places
from geocluster.notices import notice

_SAMPLED_PLACES = 500
_CHORD_MARGIN = 1.01  # A geodesic is never this much longer than its estimate from the chord.


def notice_all_noise(places: Places, min_samples: float, cause: str, subject: str) -> None:
    """Say that every row is noise, and at what radius DBSCAN would find clusters."""
    total = places.weights.sum()
    if total < min_samples * ROUNDED_DOWN:
        notice(
            f"Every row is noise: all together count {total:,g}, under {option('min_samples')}, "
            f"{min_samples:,g}."
        )
        return
    sample = places.points[:, :: 1 + len(places) // _SAMPLED_PLACES]
    core_distances = _CHORD_MARGIN * chord_to_length(places.space, core_chords(places, sample, min_samples))
    in_metres = isinstance(places.space, Ellipsoid)
    least, median = (_rounded_up(length, in_metres) for length in np.quantile(core_distances, [0, 0.5]))
    notice(
        f"Every row is noise: {cause}. {subject} appear at eps={least}, and hold half the places or more "
        f"at about {median}."
    )


def _rounded_up(length: float, in_metres: bool) -> str:
    """A positive length to two digits, as `eps` takes it."""
    length = length or 1.0
    step = 10 ** (np.floor(np.log10(length)) - 1)
    length = np.ceil(length / step) * step
    return f"{length:g}" if not in_metres else f"{length:g}m" if length < 1000 else f"{length / 1000:g}km"
