"""Hashes that tell which clusters were edited, whatever order the rows now have.

They are part of the stored format. They take in only numbers that a file holds as they are, and none that
are worked out, whose last digits can differ between machines.
"""

import zlib
from base64 import b64decode, b64encode

import numpy as np
import shapely
from numpy.typing import NDArray

from geocluster.arrays import Bools, Floats
from geocluster.coordinates.features import Features
from geocluster.inputs.grouping import spelling
from geocluster.inputs.layer_rows import LayerRows

Hashes = NDArray[np.uint64]
NO_ROWS = "0" * 16  # This is the hash of an empty cluster.


def hash_rows(rows: LayerRows, features: Features | None, numbers: Floats, costs: Floats | None) -> Hashes:
    """A hash of each row's cluster (NaN for none), its place and its cost. It is 0 with no location."""
    hashes = _mixed(np.zeros(len(rows), dtype=np.uint64), numbers)
    if features is not None:
        if (xy := features.xy) is not None:
            vertices, owners = np.column_stack(xy), np.arange(len(rows))
        else:
            vertices, owners = shapely.get_coordinates(features.shapes, return_index=True)
        np.add.at(hashes, owners, _mixed(np.zeros(len(owners), dtype=np.uint64), *vertices.T))
    compared = [] if rows.values is None or rows.compares_geometry else [*rows.values.T]
    return _mixed(hashes, *compared, *([] if costs is None else [costs])) * rows.located


def hash_clusters(rows: LayerRows, hashes: Hashes, numbers: Floats) -> tuple[dict[int, str], str]:
    """A hash of the rows of each cluster number, with their weights and attributes, and one of all rows."""
    weights = [] if rows.weights is None else [rows.weights * ~rows.incomplete(len(rows))]
    hashes = (
        _mixed(hashes, *weights, *{**(rows.attributes or {}), **(rows.tested or {})}.values()) * rows.located
    )
    distinct, labels = np.unique(np.where(rows.located & (numbers >= 0), numbers, -1), return_inverse=True)
    sums = np.zeros(len(distinct), dtype=np.uint64)
    np.add.at(sums, labels, hashes)
    found = {int(number): f"{each:016x}" for number, each in zip(distinct, sums, strict=True) if number >= 0}
    return found, f"{sums.sum():016x}"


def as_text(hashes: Hashes) -> str:
    """Base64 of little-endian integers."""
    return b64encode(hashes.astype("<u8").tobytes()).decode()


def are_among(hashes: Hashes, text: str) -> Bools:
    """Which of `hashes` are in the text that `as_text` made."""
    return np.isin(hashes, np.frombuffer(b64decode(text), "<u8"))


def _mixed(hashes: Hashes, *columns: np.ndarray) -> Hashes:
    """Stir each column into the hashes, with the finaliser of SplitMix64."""
    for column in columns:
        if column.dtype == object:
            spelled = ("" if each is None or each != each else str(spelling(each)) for each in column)
            column = np.array([zlib.crc32(text.encode(errors="replace")) for text in spelled])
        # NaN has many bit patterns and zero has two, so each is given one before it is hashed.
        numbers = np.where(np.isnan(column), np.inf, column + 0.0).astype(np.float64)
        hashes = hashes + numbers.view(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
            hashes = (hashes ^ (hashes >> np.uint64(shift))) * np.uint64(factor)
    return hashes
