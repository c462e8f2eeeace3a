"""The columns of a layer of lines, as road datasets name and fill them."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from geocluster.coordinates.tables.text import is_text
from geocluster.layers.layer import Layer

# These spell an empty cell. OpenStreetMap's maxspeed=none doesn't, so speeds have a rule of their own.
BLANKS = {"", "na", "n/a", "nan", "<na>", "null", "<null>", "none", "unknown"}
_TAGS = ("oneway", "junction", "maxspeed", "bridge", "tunnel", "layer")


def columns_named(layer: Layer, pattern: str) -> list[str]:
    """The columns whose whole names match `pattern`, in any letter case."""
    return [name for name in layer.column_names if re.fullmatch(pattern, name.strip(), re.IGNORECASE)]


def words_of(layer: Layer, name: str) -> pd.Series:
    """A column as text in lower case, with no space around it."""
    return pd.Series(layer.values(name)).map(str).str.strip().str.lower()


def with_tags_unpacked(layer: Layer) -> Layer:
    """GDAL, and so QGIS, packs most of OpenStreetMap's tags into one column, as "oneway"=>"yes"."""
    if "other_tags" not in layer.column_names or not is_text(packed := layer.column("other_tags")):
        return layer
    found: dict[str, pa.Array] = {
        tag: pc.struct_field(pc.extract_regex(packed, f'(?:^|,)"{tag}"=>"(?P<value>[^"]*)"'), 0)
        for tag in _TAGS
        if layer.free_name(tag) == tag
    }
    return layer.with_columns(
        {tag: np.array(cells.fill_null(""), dtype=object) for tag, cells in found.items()}
    )
