"""Turn whatever the user passes into a `Layer`, and find where its rows are."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np
import shapely

from geocluster.arrays import Floats
from geocluster.coordinates.crs import WGS84, is_wgs84, read_crs
from geocluster.coordinates.degrees import check_degrees, check_order
from geocluster.coordinates.features import Features
from geocluster.coordinates.inputs import is_bare, is_geo_object, refuse_partitioned
from geocluster.coordinates.screening import Screening, screen
from geocluster.coordinates.tables.columns import coordinate_pairs, find_column, list_names
from geocluster.coordinates.tables.locating import (
    Columns,
    FrameColumns,
    NoLocationsError,
    locate_in_table,
    numeric_columns,
)
from geocluster.coordinates.tables.text import Unreadable, parse_numbers
from geocluster.errors import ROWS, InputError, concerning, option
from geocluster.keywords import Reading, spelled_out
from geocluster.layers.contents import Contents, ReadRequest
from geocluster.layers.layer import Layer
from geocluster.layers.loading import load
from geocluster.layers.readers.tables.conventions import refuse_totals_row, settle_decimal_mark
from geocluster.notices import notice
from geocluster.options import check_needs, declared
from geocluster.sphere.longitudes import wrap_longitudes


@dataclass(frozen=True)
class _Placing:
    """The user's reading options, and how coordinates become the rows' positions."""

    planar: bool
    is_bare: bool  # Bare numbers and shapes aren't screened for markers.
    lat: str | None = None
    lon: str | None = None
    order: str | None = None
    crs: Any = None
    layer: str | None = None
    encoding: str | None = None
    keep_zeros: bool = False
    columns: Sequence[str] | None = None
    boundaries: Any = None
    on: Any = None

    @classmethod
    def read(cls, data: Any, planar: bool, reading: Reading) -> "_Placing":
        refuse_partitioned(data, "A layer")
        check_order((placing := cls(planar, is_bare(data), **reading)).order)
        check_needs(declared(Reading), [name for name, value in reading.items() if value is not None])
        named = [placing.columns] if isinstance(placing.columns, str) else placing.columns
        return replace(
            placing, crs=read_crs(placing.crs), columns=[] if named is None else [*map(str, named)]
        )

    def load(self, data: Any) -> tuple[Contents, FrameColumns | None]:
        if self.boundaries is None:
            return self._load_own(data, (self.lat, self.lon, *(self.columns or ())))
        from geocluster.layers.boundaries import LookUp, code_columns, joined  # It loads pandas.

        if self.names_columns:
            raise InputError(f"{option('boundaries')} places the rows, so leave out lat and lon.")
        table, adds_rows = (
            self._load_own(data, code_columns(self.on)[:1]),
            not isinstance(self.boundaries, LookUp),
        )
        with concerning("boundaries"):
            try:
                shapes = open_layer(
                    self.boundaries if adds_rows else self.boundaries.boundaries, crs=self.crs
                )
            except NoLocationsError:
                raise InputError("the layer has no shapes.") from None
        return joined(Layer.holding(*table), shapes, self.on, adds_rows)

    def _load_own(self, data: Any, wanted: Sequence[str | None]) -> tuple[Contents, FrameColumns | None]:
        header = tuple(str(name) for name in wanted if name is not None)
        request = ReadRequest(self.layer, self.encoding, header, self.crs is not None)
        contents, frame = load(data, request, self.order, self.crs, self.planar)
        if len(contents) == 0:
            raise InputError("The input has no rows.")
        return contents, frame

    @property
    def names_columns(self) -> bool:
        return self.lat is not None or self.lon is not None


@spelled_out(Reading)
def open_layer(data: Any, *, planar: bool = False, **reading: Unpack[Reading]) -> Layer:
    """Open a path, GeoDataFrame, GeoSeries, DataFrame or array. `data` is never changed.

    With `planar`, coordinates aren't converted or checked as degrees. They are the named `columns`, or
    else the geometry's own x and y, or else the coordinate columns, or else all numeric columns.

    A row of a file or table is unplaced if it holds a marker for "no position", is one of a few that can't
    be places or, without `keep_zeros`, is a placeholder such as (0, 0).

    >>> open_layer([(35.7, 139.7), (-17.7, 181.0)], order="latlon").coordinates.tolist()
    [[139.7, 35.7], [-179.0, -17.7]]
    """
    placing = _Placing.read(data, planar, reading)
    if placing.columns and not planar:
        raise InputError(
            f"{option('columns')} is for planar metrics. Set {option('lat')} and {option('lon')}."
        )
    contents, frame = placing.load(data)
    own, named = contents.features, list(placing.columns or ())
    if own is None and placing.crs is not None and len(named) == 2 and not placing.names_columns:
        return _from_table(contents, frame, replace(placing, lon=named[0], lat=named[1]))
    if named:
        return _from_columns(_with_any_places(contents, frame, placing), frame, named)
    if own is not None and placing.names_columns:
        # The columns place the rows, and the rows keep the geometry that they came with.
        kept = replace(contents, features=_carried_along(own), on_earth=own.on_earth)
        return replace(_from_table(contents, frame, placing), _contents=kept)
    if own is not None:
        return _from_geometry(
            replace(contents, features=own.with_crs(placing.crs or own.crs)), frame, placing
        )
    try:
        return _from_table(contents, frame, placing)
    except NoLocationsError:
        if not planar:
            raise
    table: Columns = contents if frame is None else frame
    if not (named := numeric_columns(table)):
        raise InputError(f"None of the columns holds numbers: {list_names(table.names)}.")
    if placing.crs is not None and len(named) == 2:
        return _from_table(contents, frame, replace(placing, lon=named[0], lat=named[1]))
    return _from_columns(replace(contents, on_earth=False), frame, named)


def open_table(data: Any, *, locate: bool = True, **reading: Unpack[Reading]) -> Layer:
    """Open `data` for its attributes, which needn't be numbers. With `locate`, rows keep their places."""
    if is_bare(data) and not is_geo_object(data):
        import pandas as pd

        data = pd.DataFrame(data)
    placing = _Placing.read(data, True, reading)
    contents, frame = placing.load(data)
    is_placed = locate or contents.features is not None
    contents = _with_any_places(contents, frame, placing) if is_placed else replace(contents, on_earth=False)
    layer = Layer.holding(contents, frame)
    named = tuple(find_column(layer.column_names, name) for name in placing.columns or ())
    return replace(layer, compared_columns=named)


def _with_any_places(contents: Contents, frame: FrameColumns | None, placing: _Placing) -> Contents:
    """Rows that are compared by attributes keep their geometry, or gain it from latitudes and longitudes."""
    if (own := contents.features) is not None:
        own = _carried_along(own.with_crs(placing.crs or own.crs))
        return replace(contents, features=own, on_earth=own.on_earth)
    kinds = {pair.kind for pair in coordinate_pairs(contents.names if frame is None else frame.names)}
    if kinds != {"xy"} or placing.crs is not None or placing.names_columns:
        try:
            return _from_table(contents, frame, replace(placing, planar=False))._contents
        except InputError:
            if placing.names_columns:
                raise
    return replace(contents, on_earth=False)


def _from_table(contents: Contents, frame: FrameColumns | None, placing: _Placing) -> Layer:
    """A table, with geometry made from its columns."""
    table: Columns = contents if frame is None else frame
    found = locate_in_table(table, order=placing.order, lat=placing.lat, lon=placing.lon, crs=placing.crs)
    features = found.features
    if features.crs is None and (not placing.planar or _are_degrees(features, found.columns, placing)):
        features = features.with_crs(WGS84)
    if not found.is_geometry and features.xy is not None:
        with np.errstate(over="ignore", invalid="ignore"):  # Markers can add up to infinity.
            refuse_totals_row(contents, *features.xy)
    contents = replace(contents, features=features, location_columns=found.columns)
    layer = _from_geometry(contents, frame, placing, found.unreadable)
    contents = layer._contents
    if found.is_geometry:
        return replace(
            layer, _contents=replace(contents, wkt_column=found.columns[0] if found.is_redundant else None)
        )
    # An unplaced row keeps its cells, and gains no point.
    assert contents.features is not None
    if is_wgs84(features.crs) and not placing.planar:
        points = Features(features.crs, xy=(layer.coordinates[:, 0], layer.coordinates[:, 1]))
    else:
        points = contents.features.placed_only()
    return replace(layer, _contents=settle_decimal_mark(replace(contents, features=points)))


def _are_degrees(features: Features, names: tuple[str, ...], placing: _Placing) -> bool:
    """Whether planar coordinates were declared to be longitude and latitude, and can be."""
    declared = placing.order is not None or any(pair.kind != "xy" for pair in coordinate_pairs(names))
    if not declared or features.xy is None:
        return False
    screening = screen(features)
    return not screening.no_place.any() if placing.is_bare else screening.survey.refusal() is None


def _from_geometry(
    contents: Contents, frame: FrameColumns | None, placing: _Placing, unreadable: Sequence[Unreadable] = ()
) -> Layer:
    features = contents.features
    assert features is not None
    screening = _screening(features, placing, unreadable)
    if screening is not None:
        placeholders = screening.settle(placing.keep_zeros)
        features = screening.flagged(placeholders)
        contents = replace(contents, features=features)
    if placing.planar:
        placed = features.placed_only()
        xy = placed.xy or Features(None, shapes=shapely.centroid(placed.without_blanks().shapes)).xy
        assert xy is not None
        contents = replace(contents, on_earth=features.on_earth)
        return Layer(_planar_rows(xy), True, features.crs if contents.on_earth else None, contents, frame)
    if screening is None:
        lon, lat = check_degrees(*features.lonlat(), allow_missing=True)
    else:
        lon, lat = screening.lonlat(placeholders)
    if features.crs is None:
        notice(f"The layer has no CRS, so it is read as WGS84 degrees. If it isn't, set {option('crs')}.")
    return Layer(np.column_stack([wrap_longitudes(lon), lat]), False, features.crs or WGS84, contents, frame)


def _screening(features: Features, placing: _Placing, unreadable: Sequence[Unreadable]) -> Screening | None:
    """The rows' screening, or None where the coordinates are plain numbers that are taken as they are."""
    if not placing.is_bare and not placing.planar:
        return screen(features, unreadable)
    if not placing.is_bare:
        screening = screen(features, unreadable, planar=True)
        # Planar metrics don't need degrees, whatever the CRS says.
        if not (screening.survey.out_of_range and screening.survey.refusal()):
            return screening
    if unreadable:
        raise unreadable[0].error()
    return None


def _carried_along(features: Features) -> Features:
    """Geometry that is only drawn and saved, with any markers in it flagged. It is never refused."""
    with suppress(InputError):
        screening = screen(features, planar=True)
        if screening.survey.refusal() is None:
            return screening.flagged(placeholders=[])
    return features


def _from_columns(contents: Contents, frame: FrameColumns | None, named: list[str]) -> Layer:
    table: Columns = contents if frame is None else frame
    names = tuple(find_column(table.names, name) for name in named)
    if contents.features is None:
        contents = settle_decimal_mark(replace(contents, location_columns=names))
        table = contents if frame is None else frame
    axes = [parse_numbers(table.column(name), name, contents.decimal_mark) for name in names]
    return Layer(_planar_rows(axes), True, None, contents, frame, compared_columns=names)


def _planar_rows(axes: Sequence[Floats]) -> Floats:
    rows = np.column_stack(axes)
    if (infinite := np.isinf(rows).any(axis=1)).any():
        raise InputError(f"Coordinates are infinite in {ROWS}.", rows=np.flatnonzero(infinite))
    missing = np.isnan(rows).any(axis=1)
    if missing.all():
        raise InputError("No row has a location: all coordinates are missing or empty.")
    rows[missing] = np.nan
    return rows
