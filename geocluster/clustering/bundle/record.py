"""What a bundle stores beside its layers: plain JSON, in a table of its own. docs/deliverables.md has it."""

import json
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import date, datetime
from pathlib import Path
from types import UnionType
from typing import Any, TypedDict, get_args, get_origin, get_type_hints, is_typeddict

import numpy as np

from geocluster.coordinates.inputs import is_path
from geocluster.errors import InputError
from geocluster.layers.readers.gdal_layers.geopackage import is_geopackage, opened

FORMAT = 1
TABLE = "gpkgext_geocluster"  # With this prefix, GIS programs don't list it among the layers.
CLUSTERS = "clusters"
# These options may name files, or are about one machine or one way of giving the rows.
UNSTORED_OPTIONS = ("fixed_centers", "candidates", "init", "order", "n_jobs")
# pandas calls any of its methods by name, so only these are taken from a file.
AGGREGATIONS = (
    *("sum", "mean", "median", "min", "max", "count", "nunique", "size", "std", "var", "sem", "skew"),
    *("prod", "first", "last", "any", "all"),
)


class Cluster(TypedDict):
    """One cluster, as it was saved."""

    number: int
    group: int  # This is a position in the record's `groups`.
    name: str | None
    color: str | None
    center: list[Any] | None  # It is in the columns that were compared, or else (lon, lat).
    scores: list[float] | None  # These are the centre's z-scores, if the fit had attributes.
    row: int | None  # The centre is this row of the input, or of the candidates.
    existing: bool
    site: dict[str, Any]  # These are the chosen site's own columns.
    pieces: int | None
    fingerprint: str


class Group(TypedDict):
    """One group of `by=`, or all the rows. `claims` are its objective, and any bound and gap."""

    key: Any
    claims: dict[str, float]


class Record(TypedDict):
    """All that it takes to make the result again from the layer of clusters."""

    format: int
    version: str
    source: str | None
    call: dict[str, Any]
    method: str | None
    options: dict[str, Any]
    ellipsoid: list[float]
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
    rejected: list[list[float]]
    groups: list[Group]
    clusters: list[Cluster]
    fingerprint: str
    trips: str | None  # Where costs can't be worked out again, this has a fingerprint for each row.
    edited: bool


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


def read_record(text: str, file_name: str) -> Record:
    """The record in `text`, with the type of every value checked."""
    with blaming(file_name):
        record: Record = json.loads(text, object_hook=_decoded)
        if record["format"] > FORMAT:
            raise InputError(
                f"{file_name} is a bundle of format {record['format']}, and this geocluster reads up to "
                f"format {FORMAT}. Upgrade it, or read just the rows with layer={CLUSTERS!r} (--layer)."
            )
        if not _is_a(record, Record) or record["format"] != FORMAT:
            raise ValueError("a value is missing, or has the wrong type")
        clusters = record["clusters"]
        if len({each["number"] for each in clusters}) < len(clusters) or not all(
            each["number"] >= 0
            and 0 <= each["group"] < len(record["groups"])
            and re.fullmatch("#[0-9a-f]{6}", each["color"] or "#000000")
            and re.fullmatch("[0-9a-f]{16}", each["fingerprint"])
            for each in clusters
        ):
            raise ValueError("a cluster's number, group, colour or fingerprint is impossible")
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
    except (
        sqlite3.Error,
        ArithmeticError,
        AttributeError,
        LookupError,
        RuntimeError,
        TypeError,
        ValueError,
    ) as error:
        raise InputError(
            f"{file_name} is damaged, or its record isn't geocluster's ({str(error)[:100]}). "
            f"To read just the rows, set layer={CLUSTERS!r} (--layer)."
        ) from error


def _is_a(value: Any, kind: Any) -> bool:
    origin, inner = get_origin(kind), get_args(kind)
    if is_typeddict(kind):
        fields = _FIELDS[kind].items()
        return isinstance(value, dict) and all(_is_a(value.get(name, ...), each) for name, each in fields)
    if origin is UnionType:
        return any(_is_a(value, each) for each in inner)
    if origin in (list, dict):
        items = value.values() if isinstance(value, dict) else value
        return isinstance(value, origin) and all(_is_a(each, inner[-1]) for each in items)
    return value is not ... if kind is Any else type(value) is kind


def _encoded(value: Any) -> Any:
    """A value that JSON lacks. Dates and times are tagged, and the rest become text."""
    if isinstance(value, np.generic):
        return (value.astype("datetime64[us]") if value.dtype.kind == "M" else value).item()
    if isinstance(value, date):
        return {"$time" if isinstance(value, datetime) else "$date": value.isoformat()}
    return str(value)


def _decoded(value: dict[str, Any]) -> Any:
    if list(value) == ["$date"]:
        return date.fromisoformat(value["$date"])
    return datetime.fromisoformat(value["$time"]) if list(value) == ["$time"] else value


_FIELDS = {kind: get_type_hints(kind) for kind in (Cluster, Group, Record)}
