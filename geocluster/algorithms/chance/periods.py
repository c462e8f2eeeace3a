"""The steps of time that the scan's cylinders are made of."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from geocluster.arrays import Ints
from geocluster.errors import InputError, option
from geocluster.geometry.units import read_duration
from geocluster.methods.chance import ScanMethod

if TYPE_CHECKING:
    from geocluster.columns.times.rows import Times

_DAY_US = 86_400 * 10**6


class Periods(NamedTuple):
    """The steps that have rows, numbered from the earliest. With no times, there is just one."""

    of_rows: Ints
    earliest: Ints  # A cylinder that ends with a step may begin with this one, or with a later one.

    @property
    def n_spans(self) -> int:
        """How many spans of steps a cylinder may have."""
        return int((np.arange(len(self.earliest)) + 1 - self.earliest).sum())


def find_periods(method: ScanMethod, times: "Times | None", n_rows: int) -> Periods:
    """Steps are counted back from the end of the last day. By default each distinct time is a step."""
    if times is None:
        return Periods(np.zeros(n_rows, dtype=np.intp), np.zeros(1, dtype=np.intp))
    clock, step = times.values, 0
    if times.zone is not None:  # A day is a local one.
        clock = times.as_given().dt.tz_localize(None).to_numpy("datetime64[us]").astype(np.int64)
    if method.time_step is not None:
        if not (step := read_duration(method.time_step, "time_step", times.steps_per_unit)):
            raise InputError(f"{option('time_step')} must be longer than 0.", keyword="time_step")
        unit = 1 if times.steps_per_unit else min(step, _DAY_US)
        end = (clock.max() // unit + 1) * unit
        clock = (clock - end) // step * step
    starts, of_rows = np.unique(clock, return_inverse=True)
    earliest = np.zeros(len(starts), dtype=np.intp)
    if method.max_duration is not None:
        step = step or (np.diff(starts).min() if len(starts) > 1 else 0)
        if (longest := read_duration(method.max_duration, "max_duration", times.steps_per_unit)) < step:
            raise InputError(f"{option('max_duration')} is shorter than one step of time.")
        earliest = starts.searchsorted(starts + step - longest)
    if method.recent:  # Only the last step ends a cylinder, and those too early for one can be merged.
        n_merged = max(earliest[-1] - 1, 0)
        of_rows = (of_rows - n_merged).clip(0)
        earliest = np.append(np.arange(1, len(starts) - n_merged), earliest[-1] - n_merged)
    return Periods(of_rows, earliest)
