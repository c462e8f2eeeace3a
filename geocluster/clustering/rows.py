"""A layer's rows, with whichever parts they have: places, shapes, attributes, costs and weights."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from geocluster.arrays import Bools, Floats, Ints
from geocluster.keywords import Reading
from geocluster.layers import Layer


@dataclass(frozen=True, eq=False)
class Rows:
    """A method compares the rows' `costs` if they have any, or else their `attributes`, or else `places`."""

    layer: Layer
    reading: Reading
    attributes: np.ndarray | None = None  # Floats, or objects for categories.
    attribute_names: list[str] = field(default_factory=list)
    costs: Any = None  # A matrix with a row and a column for each row.
    weights: Floats | None = None
    weight_name: str | None = None

    def __len__(self) -> int:
        return len(self.layer)

    @cached_property
    def located(self) -> Bools:
        """Which rows can be clustered."""
        return ~np.isnan(self.layer.coordinates[:, 0])

    @cached_property
    def places(self) -> Floats | None:
        """Each row's (lon, lat), if the rows are anywhere on the Earth. It is NaN for one that isn't."""
        if self.layer.crs is not None:
            return self.layer.to_lonlat(self.layer.coordinates)
        features = self.layer.features
        return None if features is None or features.crs is None else np.column_stack(features.lonlat())

    @property
    def compares_places(self) -> bool:
        """Whether a method is given the places."""
        return self.attributes is None and self.costs is None

    @property
    def compares_numbers(self) -> bool:
        """Whether a method is given plain numbers. They may be the x and y of the rows' geometry."""
        return self.attributes is not None and self.attributes.dtype != object

    @property
    def compares_geometry(self) -> bool:
        """Whether those numbers are the geometry's own x and y."""
        return self.compares_numbers and self.layer.features is not None and not self.layer.compared_columns

    def compared(self, members: Ints | slice = slice(None), order: str | None = None) -> Any:
        """What a method is given for some rows. Places are (lon, lat) unless `order` says otherwise."""
        if self.costs is not None:
            return self.costs
        values = (self.layer.coordinates if self.attributes is None else self.attributes)[members]
        return values[:, ::-1] if self.compares_places and order == "latlon" else values
