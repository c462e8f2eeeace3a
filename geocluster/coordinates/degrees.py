"""What counts as a longitude and a latitude, and which of a pair is which."""

import numpy as np

from geocluster.arrays import Bools, Floats
from geocluster.errors import ROWS, InputError, option

# Exports often overshoot a pole by rounding. This much is about 10 cm.
_POLE_SLACK_DEG = 1e-6


def check_order(order: str | None) -> None:
    """Refuse anything but None, "latlon" and "lonlat"."""
    if order not in (None, "latlon", "lonlat"):
        raise InputError(f"{option('order')} must be 'latlon' or 'lonlat'. Got {order!r}.")


def order_needed(first: float, second: float) -> InputError:
    """The error for an unnamed pair, showing both readings of it."""
    return InputError(
        f"Nothing says which coordinate is which, so set {option('order')}: "
        f"order='latlon' reads ({first:g}, {second:g}) as latitude {first:g}, longitude {second:g}; "
        f"order='lonlat' as longitude {first:g}, latitude {second:g}."
    )


def split_pairs(rows: Floats, order: str | None) -> tuple[Floats, Floats]:
    """Views of the x (longitude) and y (latitude) columns of an (n, 2) array."""
    if rows.shape[1] != 2:
        hint = "Transpose it." if len(rows) == 2 else "Pass those two, or use metric='euclidean'."
        raise InputError(
            f"Coordinates need two columns, latitude and longitude, but the shape is {rows.shape}. {hint}"
        )
    if order is None:
        raise order_needed(*rows[0])
    return (rows[:, 0], rows[:, 1]) if order == "lonlat" else (rows[:, 1], rows[:, 0])


def check_degrees(lon: Floats, lat: Floats, *, allow_missing: bool = False) -> tuple[Floats, Floats]:
    """Return the coordinates if they are degrees, untouched unless a row is missing."""
    if len(lon) == 0:
        raise InputError("The input has no rows.")
    if lat.min() >= -90 and lat.max() <= 90 and lon.min() >= -360 and lon.max() <= 360:
        return lon, lat
    refuse_infinite(lon, lat)
    refuse_out_of_range(lon, lat)
    missing = np.isnan(lon) | np.isnan(lat)
    if missing.any() and not allow_missing:
        raise InputError(
            f"Coordinates are missing (NaN or empty) in {ROWS}. "
            "Drop such rows, or use geocluster.cluster(), which keeps them with no cluster.",
            rows=np.flatnonzero(missing),
        )
    if missing.all():
        raise InputError("No row has a location: all coordinates are missing or empty.")
    return np.where(missing, np.nan, lon), np.where(missing, np.nan, np.clip(lat, -90, 90))


def refuse_infinite(x: Floats, y: Floats, rows: np.ndarray | None = None) -> None:
    """Raise for infinite coordinates. `rows` gives the row of each vertex, where rows have several."""
    infinite = np.isinf(x) | np.isinf(y)
    if infinite.any():
        raise InputError(f"Coordinates are infinite in {ROWS}.", rows=flagged_rows(infinite, rows))


def is_out_of_range(lon: Floats | float, lat: Floats | float) -> Bools:
    """Which pairs can't be degrees. NaN can."""
    pole_deg = 90 + _POLE_SLACK_DEG
    return np.asarray((lat > pole_deg) | (lat < -pole_deg) | (lon > 360) | (lon < -360))


def refuse_out_of_range(lon: Floats, lat: Floats, rows: np.ndarray | None = None) -> None:
    """Raise for values that can't be degrees, naming the likely cause. NaN passes."""
    bad = is_out_of_range(lon, lat)
    if bad.any():
        first, mostly = bad.argmax(), bool(2 * bad.sum() > np.isfinite(lat).sum())
        fits_if_swapped = not is_out_of_range(lat, lon).any()
        # The message blames the first row's faulty axis, so it names only the rows that share that fault.
        bad = is_out_of_range(0, lat) if is_out_of_range(0, lat[first]) else is_out_of_range(lon, 0)
        raise InputError(
            describe_out_of_range(ROWS, lon[first], lat[first], fits_if_swapped, mostly),
            rows=flagged_rows(bad, rows),
        )


def describe_out_of_range(rows: str, lon: float, lat: float, fits_if_swapped: bool, mostly: bool) -> str:
    """A message that names the likely cause. `lon` and `lat` are the first bad pair.

    `fits_if_swapped` says that swapping the axes cures every row, and `mostly` that most rows are bad.
    """
    where = f"{rows}, such as longitude {lon:.10g}, latitude {lat:.10g}"
    if fits_if_swapped:
        return (
            f"Latitude is past 90 in {where}. The axes look swapped: check {option('order')}, "
            f"or {option('lat')} and {option('lon')}."
        )
    if mostly or min(abs(lon), abs(lat)) > 360:
        return (
            f"The coordinates aren't degrees in {where}. {_scaled_degrees_hint(lon, lat)}If they are "
            f"projected, name their CRS with {option('crs')}, such as EPSG:3857."
        )
    if abs(lat) > 90 + _POLE_SLACK_DEG:
        swapped = abs(lon) <= 90 and abs(lat) <= 360
        return f"Latitude is past 90 in {where}.{' The axes look swapped there.' * int(swapped)}"
    return f"Longitude is outside -360..360 in {where}."


def _scaled_degrees_hint(lon: float, lat: float) -> str:
    """GPS devices and phones store degrees as whole numbers, times a million or ten million."""
    if not (float(lon).is_integer() and float(lat).is_integer()) or max(abs(lon), abs(lat)) < 1e6:
        return ""
    for name, scale in (("millionths", 10**6), ("ten-millionths", 10**7)):
        if abs(lat) <= 90 * scale and abs(lon) <= 180 * scale:
            # No northing in metres passes 21 million, nor any easting 61 million, even with a zone in front.
            verb = "look like" if abs(lat) > 21e6 or abs(lon) > 61e6 else "could be"
            return f"They {verb} {name} of a degree: if so, divide them by {scale:,}. "
    return ""


def flagged_rows(flags: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
    """The rows where `flags` is set. `rows` gives the row of each flag, where rows have several."""
    return np.flatnonzero(flags) if rows is None else np.unique(rows[flags])
