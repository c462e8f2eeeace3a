"""What to tell the user when a density fit finds no cluster."""

import numpy as np

from geocluster.errors import option
from geocluster.geometry.neighbours.places import Places
from geocluster.geometry.neighbours.queries import ROUNDED_DOWN, core_chords
from geocluster.notices import notice

_SAMPLED_PLACES = 500
_CHORD_MARGIN = 1.01  # A geodesic is never this much longer than its estimate from the chord.


def notice_all_noise(places: Places, min_samples: float, weight_unit: float, lead_in: str) -> None:
    """Say that every row is noise, and at what radius DBSCAN would find clusters."""
    total = float(places.weights.sum()) * weight_unit
    if total < min_samples * ROUNDED_DOWN:
        notice(
            f"Every row is noise: all together count {total:,g}, under {option('min_samples')}, "
            f"{min_samples:,g}."
        )
        return
    sample = places.points[:, :: 1 + len(places) // _SAMPLED_PLACES]
    chords = core_chords(places, sample, min_samples / weight_unit)
    core_distances = _CHORD_MARGIN * places.space.chord_to_length(chords)
    least, median = (
        spelled_length(rounded_up(length or 1.0, 2), places.space.in_metres)
        for length in np.quantile(core_distances, [0, 0.5])
    )
    notice(
        f"Every row is noise: {lead_in} appear at eps={least}, and hold half the places or more "
        f"at about {median}."
    )


def rounded_up(length: float, n_digits: int) -> float:
    """A positive length, to so many significant digits."""
    step = 10 ** (np.floor(np.log10(length)) + 1 - n_digits)
    return float(f"{np.ceil(length / step) * step:.{n_digits}g}")


def spelled_length(length: float, in_metres: bool) -> str:
    """A length as `eps` takes it."""
    return f"{length:g}" if not in_metres else f"{length:g}m" if length < 1000 else f"{length / 1000:g}km"
