"""What a bundle stores beside its layers: plain JSON, in a table of its own. docs/deliverables.md has it."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from datetime import date, datetime
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Final, Literal

import numpy as np
from msgspec import UNSET, Meta, Struct, convert, structs

from geocluster.coordinates.inputs import is_path
from geocluster.errors import InputError
from geocluster.layers.readers.gdal_layers.geopackage import is_geopackage, opened
from geocluster.results.labelling import KnownCluster, KnownGroup

FORMAT: Final = 1
TABLE = "gpkgext_geocluster"  # With this prefix, GIS programs don't list it among the layers.
CLUSTERS, CELLS = "clusters", "tested_cells"
SHAPE_LAYERS = ("centers", "territories", "hulls")
# These options may name files, or are about one machine, one way of giving the rows, or the plan before.
UNSTORED_OPTIONS = (
    *("fixed_centers", "candidates", "init", "area", "order", "n_jobs"),
    *("current", "retire", "max_moved", "locked", "together"),
)
# pandas calls any of its methods by name, so only these are taken from a file.
AGGREGATIONS = (
    *("sum", "mean", "median", "min", "max", "count", "nunique", "size", "std", "var", "sem", "skew"),
    *("prod", "first", "last", "any", "all"),
)
_FAULTS_OF_BAD_VALUES = (ArithmeticError, AttributeError, LookupError, RuntimeError, TypeError, ValueError)
_fields = cache(structs.fields)


class StoredCluster(KnownCluster, kw_only=True):
    """One cluster, as it was saved. The format gives `pieces` a key of its own, apart from `columns`."""

    group: Annotated[int, Meta(ge=0)]
    pieces: int | None = None
    fingerprint: Annotated[str, Meta(pattern="^[0-9a-f]{16}$")]


class Record(Struct, kw_only=True):
    """All that it takes to make the result again from the layer of clusters. Later keys have defaults."""

    format: Literal[1]
    version: str
    source: str | None
    call: dict[str, Any]
    method: str | None
    options: dict[str, Any]
    ellipsoid: tuple[float, float]
    columns: dict[str, str]  # It maps the usual name of each stored column to the one that it has.
    reading: dict[str, str]
    compared: list[str]  # These are the columns, or the axes of the geometry, that a planar metric compared.
    compares_geometry: bool
    weight: str | None
    by: str | None
    stats: dict[str, list[str]]
    cost_unit: str | None
    left_out: list[str]  # These are the reasons why located rows had no cluster.
    has_sites: bool  # The centres are sites that were chosen, and stay put.
    rejected: list[tuple[float, float]]
    groups: Annotated[list[KnownGroup], Meta(min_length=1)]
    clusters: list[StoredCluster]
    fingerprint: str
    trips: str | None  # It has a hash of each row, if there are columns that can't be worked out again.
    edited: bool
    nodata: Any = UNSET  # This is the option. It stands apart, since 0.2.0 refuses any that it doesn't know.
    keeps_costs: bool | None = None  # `dist` is such a column. By default it is, wherever there are `trips`.
    rejected_names: dict[str, list[Any]] = {}  # These are the columns that name the `rejected` sites.
    categories: list[str] = []  # These columns were declared categories, for which a GeoPackage has no type.
    location_columns: list[str] = []  # The geometry was read from these columns of a table.
    words: dict[str, str | list[str]] = {}
    ids: list[str] = []  # These columns name the rows, and then the sites.
    earlier_names: list[tuple[int, str]] = []  # These are the clusters of `current` or `like`.
    join: tuple[str, str | None] | None = None  # The shapes came from boundaries, by these columns.
    layers: dict[str, list[str]] = {}  # These columns of the centres and polygons are ours, not the user's.


def write_record(database: sqlite3.Connection, record: Record) -> None:
    """Store the record, in place of any other."""
    database.execute(f"DROP TABLE IF EXISTS {TABLE}")
    database.execute(f"CREATE TABLE {TABLE} (id INTEGER PRIMARY KEY, record TEXT NOT NULL)")
    database.execute(f"INSERT INTO {TABLE} (record) VALUES (?)", [json.dumps(record, default=_encoded)])


def stored_text(source: Any) -> str | None:
    """The record's text, if `source` is the path of a bundle."""
    if not is_path(source) or not (path := Path(source).expanduser()).is_file():
        return None
    with blaming(path.name):
        if not is_geopackage(path):
            return None
        with opened(path) as readable, closing(sqlite3.connect(readable)) as database:
            listed = "SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = ?"
            if not database.execute(listed, [TABLE]).fetchone():
                return None
            return str(database.execute(f"SELECT record FROM {TABLE}").fetchone()[0])


def table_columns(path: Path, layers: Iterable[str]) -> dict[str, list[str]]:
    """The attribute columns of some of a GeoPackage's layers. One that is missing has none."""
    query = (
        "SELECT name FROM pragma_table_info(:layer) WHERE NOT pk AND name NOT IN "
        "(SELECT column_name FROM gpkg_geometry_columns WHERE table_name = :layer)"
    )
    with opened(path) as readable, closing(sqlite3.connect(readable)) as database:
        return {layer: [name for (name,) in database.execute(query, {"layer": layer})] for layer in layers}


def read_record(text: str, file_name: str) -> Record:
    """The record in `text`, with the type of every value checked."""
    with blaming(file_name):
        # Python's own parser reads the NaN and Infinity that a record may hold.
        values = json.loads(text, object_hook=_decoded)
        if values["format"] > FORMAT:
            raise InputError(
                f"{file_name} is a bundle of format {values['format']}, and this geocluster reads up to "
                f"format {FORMAT}. Upgrade it, or read just the rows with layer={CLUSTERS!r} (--layer)."
            )
        record = convert(values, Record)
        clusters, n_groups = record.clusters, len(record.groups)
        if len({each.number for each in clusters if each.group < n_groups}) < len(clusters):
            raise ValueError("a cluster's number or group is impossible")
    return record


@contextmanager
def blaming(file_name: str) -> Iterator[None]:
    """Report whatever goes wrong with a stored record as bad input."""
    try:
        yield
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Can't read {file_name}: {error.strerror or error}.") from error
    except (sqlite3.Error, *_FAULTS_OF_BAD_VALUES) as error:
        raise InputError(
            f"{file_name} is damaged, or its record isn't geocluster's ({str(error)[:100]}). "
            f"To read just the rows, set layer={CLUSTERS!r} (--layer)."
        ) from error


def _encoded(value: Any) -> Any:
    """A value that JSON lacks. Dates and times are tagged, and the rest become text."""
    if isinstance(value, Struct):
        fields = {field.encode_name: getattr(value, field.name) for field in _fields(type(value))}
        return {key: each for key, each in fields.items() if each is not UNSET}
    if isinstance(value, np.generic):
        return (value.astype("datetime64[us]") if value.dtype.kind == "M" else value).item()
    if isinstance(value, date):
        return {"$time" if isinstance(value, datetime) else "$date": value.isoformat()}
    return str(value)


def _decoded(value: dict[str, Any]) -> Any:
    if list(value) == ["$date"]:
        return date.fromisoformat(value["$date"])
    return datetime.fromisoformat(value["$time"]) if list(value) == ["$time"] else value
